opvet_library(diff LINKS opvet_store opvet_verdict)
# Lets the loops marked `omp simd` vectorise their sums and maxima; no OpenMP library is linked.
target_compile_options(opvet_diff PRIVATE -fopenmp-simd -fno-trapping-math $<$<CONFIG:Release>:-O3>)

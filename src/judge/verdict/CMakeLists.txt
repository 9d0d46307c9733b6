# Apart from the judge, since `diff` needs no oracle.
opvet_library(verdict LINKS opvet_tensor)
# Without traps, the compiler may turn comparisons into vector selects.
target_compile_options(opvet_verdict PRIVATE -fno-trapping-math $<$<CONFIG:Release>:-O3>)

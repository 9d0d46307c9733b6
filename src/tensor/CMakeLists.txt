opvet_library(tensor LINKS opvet_base)
target_compile_options(opvet_tensor PRIVATE $<$<CONFIG:Release>:-O3>)

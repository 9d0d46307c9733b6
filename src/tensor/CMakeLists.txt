opvet_library(tensor LINKS fmt::fmt Threads::Threads)
target_include_directories(opvet_tensor SYSTEM PRIVATE ${OPVET_RANDOM123_INCLUDE})
target_compile_options(opvet_tensor PRIVATE $<$<CONFIG:Release>:-O3>)

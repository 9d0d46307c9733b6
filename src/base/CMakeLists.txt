opvet_library(base LINKS fmt::fmt Threads::Threads)
target_link_libraries(opvet_base PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(opvet_base SYSTEM PRIVATE ${OPVET_RANDOM123_INCLUDE})
target_compile_options(opvet_base PRIVATE $<$<CONFIG:Release>:-O3>)

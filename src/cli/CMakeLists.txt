opvet_library(cli EXCEPT ^main.cpp LINKS opvet_report opvet_explore opvet_diff)
target_link_libraries(opvet_cli PRIVATE CLI11::CLI11)
set_source_files_properties(output/versions.cpp PROPERTIES COMPILE_DEFINITIONS OPVET_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and runs once. At -O0 the linker may give the whole program this file's unoptimised
# std::string, which slows small cases by a fifth.
set_source_files_properties(parse_arguments.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_executable(opvet main.cpp)
target_link_libraries(opvet PRIVATE opvet_cli opvet_ops)
set_target_properties(opvet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

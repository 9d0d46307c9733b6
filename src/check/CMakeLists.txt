# Apart from the other checks, since `diff` needs no device.
add_library(opvet_tally STATIC tally.cpp mismatch_pattern.cpp)
target_link_libraries(opvet_tally PUBLIC opvet_tensor)
# Without traps, the compiler may turn comparisons into vector selects.
target_compile_options(opvet_tally PRIVATE -fno-trapping-math $<$<CONFIG:Release>:-O3>)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(tally|mismatch_pattern)\\.cpp$")
add_library(opvet_check STATIC ${sources})
target_link_libraries(opvet_check PUBLIC opvet_tally opvet_device opvet_spec opvet_store)

# Each op's folder holds its description and, in kernel*.cpp, its kernels. Ops register themselves, so the library is
# linked whole.
file(GLOB descriptions CONFIGURE_DEPENDS */*.cpp)
list(FILTER descriptions EXCLUDE REGEX "/kernel[^/]*\\.cpp$|/backend/[^/]*$")
add_library(opvet_op_descriptions STATIC ${descriptions})
target_include_directories(opvet_op_descriptions PRIVATE .)
target_link_libraries(opvet_op_descriptions PUBLIC opvet_graph)
add_library(opvet_ops INTERFACE)
target_link_libraries(opvet_ops INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,opvet_op_descriptions>)

add_subdirectory(backend)

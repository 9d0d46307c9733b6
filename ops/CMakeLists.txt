# Everything but the kernels. Ops register themselves, so the library is linked whole.
opvet_library(op_descriptions EXCEPT "/kernel[^/]*$|^backend/" LINKS opvet_oracle)
target_include_directories(opvet_op_descriptions PRIVATE .)
target_compile_options(opvet_op_descriptions PRIVATE ${OPVET_VECTOR_LOOPS})
add_library(opvet_ops INTERFACE)
target_link_libraries(opvet_ops INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,opvet_op_descriptions>)

add_subdirectory(backend)

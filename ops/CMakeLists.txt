# Everything but the kernels. Ops register themselves, so the library is linked whole.
opvet_library(op_descriptions EXCEPT "/kernel[^/]*$|^backend/" LINKS opvet_oracle)
target_include_directories(opvet_op_descriptions PRIVATE .)
target_compile_options(opvet_op_descriptions PRIVATE ${OPVET_VECTOR_LOOPS})
target_include_directories(opvet_op_descriptions SYSTEM PRIVATE ${OPVET_BOOST_INCLUDE})
set_source_files_properties(support/special_values.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_library(opvet_ops INTERFACE)
target_link_libraries(opvet_ops INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,opvet_op_descriptions>)

add_subdirectory(backend)

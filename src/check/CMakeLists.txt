add_subdirectory(verdict)
opvet_library(check EXCEPT ^verdict/ LINKS opvet_verdict opvet_device opvet_spec opvet_store)
target_compile_options(opvet_check PRIVATE ${OPVET_VECTOR_LOOPS})

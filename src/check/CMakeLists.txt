opvet_library(check LINKS opvet_judge opvet_device opvet_spec opvet_store)
target_compile_options(opvet_check PRIVATE ${OPVET_VECTOR_LOOPS})

add_subdirectory(verdict)
opvet_library(judge EXCEPT ^verdict/ LINKS opvet_verdict opvet_oracle)
target_compile_options(opvet_judge PRIVATE ${OPVET_VECTOR_LOOPS})

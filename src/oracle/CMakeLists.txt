opvet_library(oracle LINKS opvet_graph)
target_compile_options(opvet_oracle PRIVATE ${OPVET_VECTOR_LOOPS})

opvet_library(oracle LINKS opvet_rounding)
target_compile_options(opvet_oracle PRIVATE ${OPVET_VECTOR_LOOPS})

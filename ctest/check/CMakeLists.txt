opvet_test(check LINKS opvet_run opvet_ops)

# The mutants take the same paths as the other tests many times over, so the run under sanitizers leaves them out.
add_test(NAME check.mutants COMMAND test_check --gtest_filter=*Mutants*)
set_tests_properties(check.mutants PROPERTIES LABELS slow ENVIRONMENT "${test_environment}")
set_property(TEST check APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-*Mutants*)
set_tests_properties(check PROPERTIES COST 50)

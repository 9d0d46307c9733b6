opvet_test(spec LINKS opvet_spec opvet_ops)

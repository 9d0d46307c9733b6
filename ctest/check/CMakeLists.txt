opvet_test(check LINKS opvet_run opvet_ops)

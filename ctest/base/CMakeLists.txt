opvet_test(base LINKS opvet_base)

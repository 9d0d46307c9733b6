opvet_test(sampling LINKS opvet_check)

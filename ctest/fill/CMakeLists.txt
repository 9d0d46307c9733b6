opvet_test(fill LINKS opvet_tensor)

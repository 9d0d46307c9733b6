opvet_test(tensor LINKS opvet_tensor)

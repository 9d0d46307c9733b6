opvet_test(search LINKS opvet_explore)

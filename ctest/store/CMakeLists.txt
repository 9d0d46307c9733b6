opvet_test(store LINKS opvet_store)

opvet_test(graph LINKS opvet_run opvet_ops)

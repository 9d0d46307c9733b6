opvet_test(device LINKS opvet_device opvet_ops)
add_dependencies(test_device opvet-worker opvet-plugin-worker)

opvet_test(ops LINKS opvet_spec opvet_ops opvet_cpu_kernels)

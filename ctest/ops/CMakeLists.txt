opvet_test(ops LINKS opvet_ops opvet_cpu_kernels)

# It needs the headers of cuBLAS and cuSOLVER, but neither the libraries nor a GPU.
if(TARGET opvet_cuda)
  find_package(CUDAToolkit REQUIRED)
  opvet_test(cuda_calls LINKS opvet_cpu_kernels ${OPVET_OPENBLAS} ${OPVET_LAPACKE})
  target_include_directories(test_cuda_calls SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

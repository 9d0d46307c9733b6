#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

namespace opvet::kernels {

// Both work on the current stream.
cublasHandle_t blas();
cusolverDnHandle_t solver();

// Throw KernelError.
void check(cublasStatus_t status);
void check(cusolverStatus_t status);

}  // namespace opvet::kernels

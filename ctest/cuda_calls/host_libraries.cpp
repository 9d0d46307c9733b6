// cuBLAS and cuSOLVER as their manuals describe them, limits included, on host memory.

#include <cblas.h>
#include <lapacke.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "backend/cuda/libraries.cuh"
#include "backend/platform.hpp"

namespace opvet::kernels {

cublasHandle_t blas() { return nullptr; }
cusolverDnHandle_t solver() { return nullptr; }

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw KernelError("cuBLAS refused");
}

void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS) throw KernelError("cuSOLVER refused");
}

}  // namespace opvet::kernels

namespace {

using opvet::kernels::Index;

constexpr int kWorkSize = 7;
constexpr Index kUnconverged = 1;  // the matrix of each batch on which the Jacobi routines give up
constexpr Index kSilentNaN = 2;    // and the one for which they report success and give a NaN

CBLAS_TRANSPOSE operation(cublasOperation_t given) { return given == CUBLAS_OP_N ? CblasNoTrans : CblasTrans; }
char triangle(cublasFillMode_t given) { return given == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U'; }

template <class Status, class Routine>
Status each(bool valid, int count, Routine routine) {
  if (!valid || count > 65535) return static_cast<Status>(3);
  for (Index i = 0; i < count; ++i) routine(i);
  return static_cast<Status>(0);
}

cusolverStatus_t work_size(int* size) {
  *size = kWorkSize;
  return CUSOLVER_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t, cublasOperation_t transa, cublasOperation_t transb, int m,
                                         int n, int k, const float* alpha, const float* a, int lda, long long stride_a,
                                         const float* b, int ldb, long long stride_b, const float* beta, float* c,
                                         int ldc, long long stride_c, int count) {
  return each<cublasStatus_t>(true, count, [&](Index i) {
    cblas_sgemm(CblasColMajor, operation(transa), operation(transb), m, n, k, *alpha, a + i * stride_a, lda,
                b + i * stride_b, ldb, *beta, c + i * stride_c, ldc);
  });
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t, cublasOperation_t transa, cublasOperation_t transb, int m,
                                         int n, int k, const double* alpha, const double* a, int lda,
                                         long long stride_a, const double* b, int ldb, long long stride_b,
                                         const double* beta, double* c, int ldc, long long stride_c, int count) {
  return each<cublasStatus_t>(true, count, [&](Index i) {
    cblas_dgemm(CblasColMajor, operation(transa), operation(transb), m, n, k, *alpha, a + i * stride_a, lda,
                b + i * stride_b, ldb, *beta, c + i * stride_c, ldc);
  });
}

cublasStatus_t cublasDtrsmBatched(cublasHandle_t, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans,
                                  cublasDiagType_t diag, int m, int n, const double* alpha, const double* const a[],
                                  int lda, double* const b[], int ldb, int count) {
  return each<cublasStatus_t>(true, count, [&](Index i) {
    cblas_dtrsm(CblasColMajor, side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight,
                triangle(uplo) == 'L' ? CblasLower : CblasUpper, operation(trans),
                diag == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit, m, n, *alpha, a[i], lda, b[i], ldb);
  });
}

cublasStatus_t cublasDgetrfBatched(cublasHandle_t, int n, double* const a[], int lda, int* pivots, int* info,
                                   int count) {
  return each<cublasStatus_t>(
      true, count, [&](Index i) { info[i] = LAPACKE_dgetrf(LAPACK_COL_MAJOR, n, n, a[i], lda, pivots + i * n); });
}

cublasStatus_t cublasDgetrsBatched(cublasHandle_t, cublasOperation_t trans, int n, int columns, const double* const a[],
                                   int lda, const int* pivots, double* const b[], int ldb, int* info, int count) {
  return each<cublasStatus_t>(true, count, [&](Index i) {
    *info = LAPACKE_dgetrs(LAPACK_COL_MAJOR, trans == CUBLAS_OP_N ? 'N' : 'T', n, columns, a[i], lda, pivots + i * n,
                           b[i], ldb);
  });
}

cublasStatus_t cublasDgeqrfBatched(cublasHandle_t, int m, int n, double* const a[], int lda, double* const tau[],
                                   int* info, int count) {
  return each<cublasStatus_t>(true, count,
                              [&](Index i) { *info = LAPACKE_dgeqrf(LAPACK_COL_MAJOR, m, n, a[i], lda, tau[i]); });
}

cusolverStatus_t cusolverDnDpotrfBatched(cusolverDnHandle_t, cublasFillMode_t uplo, int n, double* a[], int lda,
                                         int* info, int count) {
  return each<cusolverStatus_t>(
      true, count, [&](Index i) { info[i] = LAPACKE_dpotrf(LAPACK_COL_MAJOR, triangle(uplo), n, a[i], lda); });
}

cusolverStatus_t cusolverDnDorgqr_bufferSize(cusolverDnHandle_t, int, int, int, const double*, int, const double*,
                                             int* size) {
  return work_size(size);
}

cusolverStatus_t cusolverDnDorgqr(cusolverDnHandle_t, int m, int n, int k, double* a, int lda, const double* tau,
                                  double*, int size, int* info) {
  return each<cusolverStatus_t>(size == kWorkSize, 1,
                                [&](Index) { *info = LAPACKE_dorgqr(LAPACK_COL_MAJOR, m, n, k, a, lda, tau); });
}

cusolverStatus_t cusolverDnDsyevd_bufferSize(cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t, int,
                                             const double*, int, const double*, int* size) {
  return work_size(size);
}

cusolverStatus_t cusolverDnDsyevd(cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t uplo, int n, double* a,
                                  int lda, double* w, double*, int size, int* info) {
  return each<cusolverStatus_t>(size == kWorkSize, 1, [&](Index) {
    *info = LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', triangle(uplo), n, a, lda, w);
  });
}

cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t*) { return CUSOLVER_STATUS_SUCCESS; }

cusolverStatus_t cusolverDnDsyevjBatched_bufferSize(cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t, int,
                                                    const double*, int, const double*, int* size, syevjInfo_t, int) {
  return work_size(size);
}

cusolverStatus_t cusolverDnDsyevjBatched(cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t uplo, int n, double* a,
                                         int lda, double* w, double*, int size, int* info, syevjInfo_t, int count) {
  return each<cusolverStatus_t>(size == kWorkSize && n <= 32, count, [&](Index i) {
    info[i] = LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', triangle(uplo), n, a + i * lda * n, lda, w + i * n);
    if (i == kSilentNaN) w[i * n] = std::nan("");
    if (i != kUnconverged) return;
    info[i] = n + 1;
    w[i * n] = -99;
  });
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t*) { return CUSOLVER_STATUS_SUCCESS; }

cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, signed char, signed char, int64_t,
                                             int64_t, cudaDataType, const void*, int64_t, cudaDataType, const void*,
                                             cudaDataType, const void*, int64_t, cudaDataType, const void*, int64_t,
                                             cudaDataType, size_t* device_bytes, size_t* host_bytes) {
  *device_bytes = *host_bytes = kWorkSize;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t, cusolverDnParams_t, signed char jobu, signed char jobvt,
                                  int64_t m, int64_t n, cudaDataType, void* a, int64_t lda, cudaDataType, void* s,
                                  cudaDataType, void* u, int64_t ldu, cudaDataType, void* vt, int64_t ldvt,
                                  cudaDataType, void*, size_t device_bytes, void*, size_t host_bytes, int* info) {
  const bool valid = device_bytes == kWorkSize && host_bytes == kWorkSize && m >= n && jobu == jobvt;
  return each<cusolverStatus_t>(valid, 1, [&](Index) {
    *info = LAPACKE_dgesdd(LAPACK_COL_MAJOR, static_cast<char>(jobu), m, n, static_cast<double*>(a), lda,
                           static_cast<double*>(s), static_cast<double*>(u), ldu, static_cast<double*>(vt), ldvt);
  });
}

cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t*) { return CUSOLVER_STATUS_SUCCESS; }

cusolverStatus_t cusolverDnDgesvdjBatched_bufferSize(cusolverDnHandle_t, cusolverEigMode_t, int, int, const double*,
                                                     int, const double*, const double*, int, const double*, int,
                                                     int* size, gesvdjInfo_t, int) {
  return work_size(size);
}

cusolverStatus_t cusolverDnDgesvdjBatched(cusolverDnHandle_t, cusolverEigMode_t, int m, int n, double* a, int lda,
                                          double* s, double* u, int ldu, double* v, int ldv, double*, int size,
                                          int* info, gesvdjInfo_t, int count) {
  return each<cusolverStatus_t>(size == kWorkSize && std::max(m, n) <= 32, count, [&](Index i) {
    double* own_s = s + i * std::min(m, n);
    double* own_v = v + i * ldv * n;
    info[i] =
        LAPACKE_dgesdd(LAPACK_COL_MAJOR, 'A', m, n, a + i * lda * n, lda, own_s, u + i * ldu * m, ldu, own_v, ldv);
    for (int row = 0; row < n; ++row) {
      for (int column = 0; column < row; ++column) std::swap(own_v[row * ldv + column], own_v[column * ldv + row]);
    }
    if (i == kSilentNaN) *own_v = std::nan("");
    if (i != kUnconverged) return;
    info[i] = std::min(m, n) + 1;
    *own_s = -99;
  });
}

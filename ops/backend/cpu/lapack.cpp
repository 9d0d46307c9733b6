#include "backend/lapack.hpp"

#include <cblas.h>
#include <lapacke.h>

#include "backend/memory.hpp"

namespace opvet::kernels::lapack {
namespace {

CBLAS_TRANSPOSE cblas_operation(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

template <class Real, class Routine>
void gemm_each(Routine routine, Index batch, int m, int n, int k, Factor<Real> a, Factor<Real> b, Real* c) {
  for (Index i = 0; i < batch; ++i) {
    routine(CblasColMajor, cblas_operation(a.transposed), cblas_operation(b.transposed), m, n, k, 1,
            a.entries + i * a.stride, a.transposed ? k : m, b.entries + i * b.stride, b.transposed ? n : k, 0,
            c + i * m * n, m);
  }
}

template <class Routine>
Infos infos_of(Index batch, Routine routine) {
  Infos infos(batch);
  for (Index i = 0; i < batch; ++i) infos[i] = routine(i);
  return infos;
}

// routine(matrix, work, size) is first asked for the size of a work array, which the whole batch then shares.
template <class Routine>
Infos infos_with_work(Index batch, Routine routine) {
  double wanted = 0;
  routine(0, &wanted, -1);
  const int size = size32(static_cast<Index>(wanted));
  double* work = scratch(size);
  return infos_of(batch, [&](Index i) { return routine(i, work, size); });
}

}  // namespace

void gemm(Index batch, int m, int n, int k, Factor<float> a, Factor<float> b, float* c) {
  gemm_each(cblas_sgemm, batch, m, n, k, a, b, c);
}

void gemm(Index batch, int m, int n, int k, Factor<double> a, Factor<double> b, double* c) {
  gemm_each(cblas_dgemm, batch, m, n, k, a, b, c);
}

void trsm(Index batch, int m, int n, Factor<double> a, bool lower, double* b) {
  for (Index i = 0; i < batch; ++i) {
    cblas_dtrsm(CblasColMajor, CblasRight, lower ? CblasLower : CblasUpper, cblas_operation(a.transposed), CblasNonUnit,
                m, n, 1, a.entries + i * a.stride, n, b + i * m * n, m);
  }
}

Infos potrf(Index batch, int n, double* a) {
  return infos_of(batch, [&](Index i) { return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', n, a + i * n * n, n); });
}

Infos getrf(Index batch, int n, double* a, int* pivots) {
  return infos_of(
      batch, [&](Index i) { return LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, n, n, a + i * n * n, n, pivots + i * n); });
}

void getrs(Index batch, int n, int columns, const double* a, const int* pivots, double* b) {
  for (Index i = 0; i < batch; ++i) {
    LAPACKE_dgetrs_work(LAPACK_COL_MAJOR, 'N', n, columns, a + i * n * n, n, pivots + i * n, b + i * n * columns, n);
  }
}

void geqrf(Index batch, int m, int n, double* a, double* tau) {
  infos_with_work(batch, [&](Index i, double* work, int size) {
    return LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, m, n, a + i * m * n, m, tau + i * std::min(m, n), work, size);
  });
}

void orgqr(Index batch, int m, int k, double* q, const double* tau) {
  infos_with_work(batch, [&](Index i, double* work, int size) {
    return LAPACKE_dorgqr_work(LAPACK_COL_MAJOR, m, k, k, q + i * m * k, m, tau + i * k, work, size);
  });
}

Infos syev(Index batch, int n, double* a, double* w) {
  const int integer_count = size32(3 + 5 * Index{n});
  int* integers = scratch<int>(integer_count);
  return infos_with_work(batch, [&](Index i, double* work, int size) {
    return LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'L', n, a + i * n * n, n, w + i * n, work, size, integers,
                               integer_count);
  });
}

Infos gesvd(Index batch, int m, int n, bool full, double* a, double* u, double* s, double* vt) {
  int* integers = scratch<int>(8 * Index{n});
  return infos_with_work(batch, [&](Index i, double* work, int size) {
    return LAPACKE_dgesdd_work(LAPACK_COL_MAJOR, full ? 'A' : 'S', m, n, a + i * m * n, m, s + i * n,
                               u + i * m * (full ? m : n), m, vt + i * n * n, n, work, size, integers);
  });
}

}  // namespace opvet::kernels::lapack

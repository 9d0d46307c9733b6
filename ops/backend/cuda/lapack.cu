#include <cmath>
#include <utility>

#include "backend/cuda/libraries.cuh"
#include "backend/lapack.hpp"
#include "backend/memory.hpp"

namespace opvet::kernels::lapack {
namespace {

constexpr int kLargestJacobi = 32;  // the batched Jacobi routines stop at this size

cublasOperation_t cublas_operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

// Calls routine(first, count). Some batched routines put the batch on an axis of the grid that ends at 65,535.
template <class Routine>
void in_slices(Index batch, Routine routine) {
  constexpr Index kSlice = 32768;
  for (Index first = 0; first < batch; first += kSlice)
    routine(first, static_cast<int>(std::min(kSlice, batch - first)));
}

// Most batched routines take an array of pointers in the device's memory.
template <class Entry>
Entry** pointers_to(Entry* entries, Index batch, Index stride) {
  auto** pointers = scratch<Entry*>(batch);
  launch(batch, [=] OPVET_SHARED(Index i) { pointers[i] = entries + i * stride; });
  return pointers;
}

int* zeroed_infos(Index batch) {
  int* infos = scratch<int>(batch);
  fill(infos, batch, 0);
  return infos;
}

template <class Real, class Routine>
void gemm_strided(Routine routine, Index batch, int m, int n, int k, Factor<Real> a, Factor<Real> b, Real* c) {
  const Real one = 1;
  const Real zero = 0;
  in_slices(batch, [&](Index first, int count) {
    check(routine(blas(), cublas_operation(a.transposed), cublas_operation(b.transposed), m, n, k, &one,
                  a.entries + first * a.stride, a.transposed ? k : m, a.stride, b.entries + first * b.stride,
                  b.transposed ? n : k, b.stride, &zero, c + first * m * n, m, Index{m} * n, count));
  });
}

// Calls routine(i, info) for each matrix whose info is not 0, and returns the infos after that.
template <class Routine>
Infos solve_remaining(const Infos& infos, Routine routine) {
  int* new_infos = upload(infos);
  for (std::size_t i = 0; i < infos.size(); ++i) {
    if (infos[i] != 0) check(routine(static_cast<Index>(i), new_infos + i));
  }
  return download(new_infos, static_cast<Index>(infos.size()));
}

// The Jacobi routines may report success and yet give NaN. Returns the infos, with 1 for each such matrix.
Infos with_non_finite_marked(int* infos, Index batch, std::initializer_list<std::pair<const double*, Index>> results) {
  for (const auto& result : results) {
    const double* entries = result.first;
    const Index length = result.second;
    launch(batch, length, [=] OPVET_SHARED(Index i, Index k) {
      if (!std::isfinite(entries[i * length + k])) infos[i] = 1;
    });
  }
  return download(infos, batch);
}

// By default the Jacobi routines iterate to machine precision, and sort their values.
Infos syev_by_jacobi(Index batch, int n, double* a, double* w) {
  static syevjInfo_t settings = nullptr;
  if (settings == nullptr) check(cusolverDnCreateSyevjInfo(&settings));
  int* infos = zeroed_infos(batch);
  in_slices(batch, [&](Index first, int count) {
    int size = 0;
    check(cusolverDnDsyevjBatched_bufferSize(solver(), CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, n, a, n, w,
                                             &size, settings, count));
    check(cusolverDnDsyevjBatched(solver(), CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, n, a + first * n * n, n,
                                  w + first * n, scratch(size), size, infos + first, settings, count));
  });
  return with_non_finite_marked(infos, batch, {{w, n}, {a, n * n}});
}

// Leaves `a` as it is. The routine gives all of u, and v where we need its transpose.
Infos gesvd_by_jacobi(Index batch, int m, int n, bool full, double* a, double* u, double* s, double* vt) {
  static gesvdjInfo_t settings = nullptr;
  if (settings == nullptr) check(cusolverDnCreateGesvdjInfo(&settings));
  double* spent = clone(View::packed(a, {batch, n, m}));
  double* all_u = scratch(batch * m * m);
  double* v = scratch(batch * n * n);
  int* infos = zeroed_infos(batch);
  in_slices(batch, [&](Index first, int count) {
    int size = 0;
    check(cusolverDnDgesvdjBatched_bufferSize(solver(), CUSOLVER_EIG_MODE_VECTOR, m, n, spent, m, s, all_u, m, v, n,
                                              &size, settings, count));
    check(cusolverDnDgesvdjBatched(solver(), CUSOLVER_EIG_MODE_VECTOR, m, n, spent + first * m * n, m, s + first * n,
                                   all_u + first * m * m, m, v + first * n * n, n, scratch(size), size, infos + first,
                                   settings, count));
  });
  const int columns = full ? m : n;
  copy(View::packed(all_u, {batch, m, m}).narrowed(1, 0, columns), View::packed(u, {batch, columns, m}));
  copy(View::packed(v, {batch, n, n}).transposed(), View::packed(vt, {batch, n, n}));
  return with_non_finite_marked(infos, batch, {{s, n}, {u, m * columns}, {vt, n * n}});
}

}  // namespace

void gemm(Index batch, int m, int n, int k, Factor<float> a, Factor<float> b, float* c) {
  gemm_strided(cublasSgemmStridedBatched, batch, m, n, k, a, b, c);
}

void gemm(Index batch, int m, int n, int k, Factor<double> a, Factor<double> b, double* c) {
  gemm_strided(cublasDgemmStridedBatched, batch, m, n, k, a, b, c);
}

void trsm(Index batch, int m, int n, Factor<double> a, bool lower, double* b) {
  const double one = 1;
  const double** a_pointers = pointers_to(a.entries, batch, a.stride);
  double** b_pointers = pointers_to(b, batch, Index{m} * n);
  in_slices(batch, [&](Index first, int count) {
    check(cublasDtrsmBatched(blas(), CUBLAS_SIDE_RIGHT, lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
                             cublas_operation(a.transposed), CUBLAS_DIAG_NON_UNIT, m, n, &one, a_pointers + first, n,
                             b_pointers + first, m, count));
  });
}

Infos potrf(Index batch, int n, double* a) {
  double** pointers = pointers_to(a, batch, Index{n} * n);
  int* infos = zeroed_infos(batch);
  in_slices(batch, [&](Index first, int count) {
    check(cusolverDnDpotrfBatched(solver(), CUBLAS_FILL_MODE_LOWER, n, pointers + first, n, infos + first, count));
  });
  return download(infos, batch);
}

Infos getrf(Index batch, int n, double* a, int* pivots) {
  double** pointers = pointers_to(a, batch, Index{n} * n);
  int* infos = zeroed_infos(batch);
  in_slices(batch, [&](Index first, int count) {
    check(cublasDgetrfBatched(blas(), n, pointers + first, n, pivots + first * n, infos + first, count));
  });
  return download(infos, batch);
}

void getrs(Index batch, int n, int columns, const double* a, const int* pivots, double* b) {
  const double** a_pointers = pointers_to(a, batch, Index{n} * n);
  double** b_pointers = pointers_to(b, batch, Index{n} * columns);
  in_slices(batch, [&](Index first, int count) {
    int bad_argument = 0;  // on the host, unlike other infos
    check(cublasDgetrsBatched(blas(), CUBLAS_OP_N, n, columns, a_pointers + first, n, pivots + first * n,
                              b_pointers + first, n, &bad_argument, count));
  });
}

void geqrf(Index batch, int m, int n, double* a, double* tau) {
  double** a_pointers = pointers_to(a, batch, Index{m} * n);
  double** tau_pointers = pointers_to(tau, batch, std::min(m, n));
  in_slices(batch, [&](Index first, int count) {
    int bad_argument = 0;
    check(cublasDgeqrfBatched(blas(), m, n, a_pointers + first, m, tau_pointers + first, &bad_argument, count));
  });
}

void orgqr(Index batch, int m, int k, double* q, const double* tau) {
  int size = 0;
  check(cusolverDnDorgqr_bufferSize(solver(), m, k, k, q, m, tau, &size));
  double* work = scratch(size);
  int* bad_argument = scratch<int>(1);
  for (Index i = 0; i < batch; ++i) {
    check(cusolverDnDorgqr(solver(), m, k, k, q + i * m * k, m, tau + i * k, work, size, bad_argument));
  }
}

// Here and in gesvd, a matrix that is too large for the Jacobi routine, or on which it does not converge, goes alone.
Infos syev(Index batch, int n, double* a, double* w) {
  const Index area = Index{n} * n;
  double* original = clone(View::packed(a, {batch * area}));
  const Infos infos = n <= kLargestJacobi ? syev_by_jacobi(batch, n, a, w) : Infos(batch, 1);
  int size = 0;
  check(cusolverDnDsyevd_bufferSize(solver(), CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, n, a, n, w, &size));
  double* work = scratch(size);
  return solve_remaining(infos, [&](Index i, int* info) {
    copy(View::packed(original + i * area, {area}), View::packed(a + i * area, {area}));
    return cusolverDnDsyevd(solver(), CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, n, a + i * area, n, w + i * n,
                            work, size, info);
  });
}

Infos gesvd(Index batch, int m, int n, bool full, double* a, double* u, double* s, double* vt) {
  const Infos infos = m <= kLargestJacobi ? gesvd_by_jacobi(batch, m, n, full, a, u, s, vt) : Infos(batch, 1);
  if (std::count(infos.begin(), infos.end(), 0) == batch) return infos;
  // The 32-bit query overflows on a long matrix.
  static cusolverDnParams_t settings = nullptr;
  if (settings == nullptr) check(cusolverDnCreateParams(&settings));
  const signed char job = full ? 'A' : 'S';
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXgesvd_bufferSize(solver(), settings, job, job, m, n, CUDA_R_64F, a, m, CUDA_R_64F, s, CUDA_R_64F, u,
                                    m, CUDA_R_64F, vt, n, CUDA_R_64F, &device_bytes, &host_bytes));
  void* device_work = scratch_bytes(device_bytes);
  std::vector<char> host_work(host_bytes);
  return solve_remaining(infos, [&](Index i, int* info) {
    return cusolverDnXgesvd(solver(), settings, job, job, m, n, CUDA_R_64F, a + i * m * n, m, CUDA_R_64F, s + i * n,
                            CUDA_R_64F, u + i * m * (full ? m : n), m, CUDA_R_64F, vt + i * n * n, n, CUDA_R_64F,
                            device_work, device_bytes, host_work.data(), host_bytes, info);
  });
}

}  // namespace opvet::kernels::lapack

#pragma once

// The routines that OpenBLAS and LAPACKE give `cpu`, and cuBLAS and cuSOLVER give `cuda`. Matrices are column-major,
// packed, and follow each other in a batch. No size is 0.

#include <climits>
#include <vector>

#include "backend/platform.hpp"

namespace opvet::kernels::lapack {

// LAPACK's `info` for each matrix, on the host.
using Infos = std::vector<int>;

// The libraries take 32-bit sizes.
inline int size32(Index size) {
  if (size > INT_MAX) throw KernelError("a matrix is too large for the linear algebra library");
  return static_cast<int>(size);
}

template <class Real>
struct Factor {
  const Real* entries;
  Index stride;  // from one matrix to the next; 0 for one that the batch shares
  bool transposed;
};

// c[m,n] = a[m,k] b[k,n], where a and b are those after transposing.
void gemm(Index batch, int m, int n, int k, Factor<float> a, Factor<float> b, float* c);
void gemm(Index batch, int m, int n, int k, Factor<double> a, Factor<double> b, double* c);
// b[m,n] ← b a⁻¹. `lower` tells which triangle of a is read, before transposing.
void trsm(Index batch, int m, int n, Factor<double> a, bool lower, double* b);

// a[n,n] = l lᵀ, in the lower triangle. The other is undefined afterwards.
Infos potrf(Index batch, int n, double* a);
// p a[n,n] = l u, with n pivots a matrix that count from 1.
Infos getrf(Index batch, int n, double* a, int* pivots);
// b[n,columns] ← a⁻¹ b, from the results of getrf.
void getrs(Index batch, int n, int columns, const double* a, const int* pivots, double* b);
// a[m,n] ← r, and min(m, n) reflectors below it.
void geqrf(Index batch, int m, int n, double* a, double* tau);
// q[m,k] ← the first k columns of the product of the k reflectors in it.
void orgqr(Index batch, int m, int k, double* q, const double* tau);
// a[n,n] ← its eigenvectors, from its lower triangle; w ascends.
Infos syev(Index batch, int n, double* a, double* w);
// a[m,n] = u[m, full ? m : n] diag(s) vt[n,n], for m ≥ n; s descends. Destroys a.
Infos gesvd(Index batch, int m, int n, bool full, double* a, double* u, double* s, double* vt);

}  // namespace opvet::kernels::lapack

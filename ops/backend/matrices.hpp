#pragma once

// Row-major batches of matrices on the column-major routines. A library sees a packed row-major matrix as its
// transpose, so `clone(x.transposed())` is x for it, and `write(out.transposed())` takes its results.

#include "backend/kernel.hpp"
#include "backend/lapack.hpp"

namespace opvet::kernels {

// The shape of a batch like `matrices`, whose matrices have these sizes.
Shape batch_like(const View& matrices, Index rows, Index columns);

// out = a b, where the batches of a and b broadcast to that of out, which is packed.
void multiply(const View& a, bool transpose_a, const View& b, bool transpose_b, const View& out);

// b ← a⁻¹ b, or a⁻ᵀ b, reading one triangle of a. b is packed float64, and a's batch broadcasts to its batch.
class TriangularSolver {
 public:
  TriangularSolver(const View& a, bool upper, const View& b);

  void solve(bool transpose) const;

 private:
  lapack::Factor<double> a_;
  bool upper_;
  View b_;
};

// LAPACK may never return from an infinity or a NaN.
void require_finite(const double* entries, Index count);
// Throws "the matrix `problem`" where an info is not 0.
void require_success(const lapack::Infos& infos, const char* problem);

// Multiplies each of `count` runs of `length` entries by its unit_scale, and returns the scales.
const double* scale_to_unit(double* entries, Index count, Index length);
// Divides each run by its scale.
void undo_scales(double* entries, Index count, Index length, const double* scales);

void write_identities(double* entries, Index batch, Index n);

}  // namespace opvet::kernels

#include "backend/matrices.hpp"

#include <string>

#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

// One stride cannot step through a batch that broadcasts along only some axes, so such a batch is copied out.
template <class Real>
lapack::Factor<Real> read_factor(const View& matrices, bool transposed, const View& batch) {
  if (matrices.count_before(-2) == 1) return {read<Real>(matrices), 0, transposed};
  const Index rows = matrices.size(-2);
  const Index columns = matrices.size(-1);
  return {read<Real>(matrices.broadcast_to(batch_like(batch, rows, columns))), rows * columns, transposed};
}

// outᵀ = bᵀ aᵀ.
template <class Real>
void multiply_in(const View& a, bool transpose_a, const View& b, bool transpose_b, const View& out) {
  const Index terms = a.size(transpose_a ? -2 : -1);
  Real* product = write<Real>(out);
  if (terms == 0) return fill(product, out.count(), Real{0});
  lapack::gemm(out.count_before(-2), lapack::size32(out.size(-1)), lapack::size32(out.size(-2)), lapack::size32(terms),
               read_factor<Real>(b, transpose_b, out), read_factor<Real>(a, transpose_a, out), product);
}

}  // namespace

Shape batch_like(const View& matrices, Index rows, Index columns) {
  Shape shape = matrices.shape;
  shape[shape.size() - 2] = rows;
  shape.back() = columns;
  return shape;
}

void multiply(const View& a, bool transpose_a, const View& b, bool transpose_b, const View& out) {
  if (out.count() == 0) return;
  if (a.type == Type::float32 && b.type == Type::float32 && out.type == Type::float32) {
    return multiply_in<float>(a, transpose_a, b, transpose_b, out);
  }
  multiply_in<double>(a, transpose_a, b, transpose_b, out);
}

TriangularSolver::TriangularSolver(const View& a, bool upper, const View& b)
    : a_(read_factor<double>(a, false, b)), upper_(upper), b_(b) {}

// (a⁻¹ b)ᵀ = bᵀ a⁻ᵀ, and the upper triangle of a is the lower one of aᵀ.
void TriangularSolver::solve(bool transpose) const {
  lapack::trsm(b_.count_before(-2), lapack::size32(b_.size(-1)), lapack::size32(b_.size(-2)),
               {a_.entries, a_.stride, transpose}, /*lower=*/upper_, static_cast<double*>(b_.data));
}

void require_finite(const double* entries, Index count) {
  if (count > 0 && !std::isfinite(download(largest_magnitudes({entries, 1, count}), 1)[0].value)) {
    throw KernelError("the matrix has an infinite or NaN entry");
  }
}

void require_success(const lapack::Infos& infos, const char* problem) {
  const auto failed = std::find_if(infos.begin(), infos.end(), [](int info) { return info != 0; });
  if (failed == infos.end()) return;
  const std::string matrix =
      infos.size() == 1 ? "the matrix " : "matrix " + std::to_string(failed - infos.begin()) + " of the batch ";
  throw KernelError(matrix + problem);
}

const double* scale_to_unit(double* entries, Index count, Index length) {
  const Peak* largest = largest_magnitudes({entries, count, length});
  double* scales = scratch(count);
  launch(count, [=] OPVET_SHARED(Index run) { scales[run] = unit_scale(largest[run].value); });
  launch(count, length, [=] OPVET_SHARED(Index run, Index k) { entries[run * length + k] *= scales[run]; });
  return scales;
}

void undo_scales(double* entries, Index count, Index length, const double* scales) {
  launch(count, length, [=] OPVET_SHARED(Index run, Index k) { entries[run * length + k] /= scales[run]; });
}

void write_identities(double* entries, Index batch, Index n) {
  launch(batch * n, n, [=] OPVET_SHARED(Index row, Index column) { entries[row * n + column] = row % n == column; });
}

}  // namespace opvet::kernels

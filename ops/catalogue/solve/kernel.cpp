#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

// b ← a⁻¹ b, where b is column-major and has the batch of `out`.
void solve_in_place(const View& a, const View& out, double* b) {
  const Index batch = out.count_before(-2);
  const int n = lapack::size32(out.size(-2));
  double* factors = clone(a.broadcast_to(batch_like(out, n, n)).transposed());
  require_finite(factors, batch * n * n);
  int* pivots = scratch<int>(batch * n);
  require_success(lapack::getrf(batch, n, factors, pivots), "is singular");
  lapack::getrs(batch, n, lapack::size32(out.size(-1)), factors, pivots, b);
}

void solve(const Call& call) {
  const View out = call.output();
  solve_in_place(call.input(0), out, write_from(out.transposed(), call.input(1).transposed()));
}

void inv(const Call& call) {
  const View out = call.output();
  double* b = write(out.transposed());
  write_identities(b, out.count_before(-2), out.size(-1));
  solve_in_place(call.input(0), out, b);
}

const RegisterKernels kSolveKernels{{"solve", solve, kLinearAlgebraDTypes}, {"inv", inv, kLinearAlgebraDTypes}};

}  // namespace
}  // namespace opvet::kernels

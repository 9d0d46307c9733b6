#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

void cholesky_solve(const Call& call) {
  const View out = call.output();
  const bool upper = call.flag("upper");
  const TriangularSolver solver(call.input(1), upper, View::packed(write_from(out, call.input(0)), out.shape));
  solver.solve(/*transpose=*/upper);
  solver.solve(/*transpose=*/!upper);
}

const RegisterKernels kCholeskySolveKernels{{"cholesky_solve", cholesky_solve, kLinearAlgebraDTypes}};

}  // namespace
}  // namespace opvet::kernels

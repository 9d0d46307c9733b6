#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

void triangular_solve(const Call& call) {
  const View out = call.output();
  const View b = View::packed(write_from(out, call.input(1)), out.shape);
  TriangularSolver(call.input(0), call.flag("upper"), b).solve(/*transpose=*/false);
}

const RegisterKernels kTriangularSolveKernels{{"triangular_solve", triangular_solve, kLinearAlgebraDTypes}};

}  // namespace
}  // namespace opvet::kernels

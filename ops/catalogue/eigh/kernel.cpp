#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

void eigh(const Call& call) {
  const View x = call.input(0);
  const Index batch = x.count_before(-2);
  const int n = lapack::size32(x.size(-1));
  double* w = write(call.output(0));
  double* v = write_from(call.output(1).transposed(), x.transposed());
  require_finite(v, x.count());
  const double* scales = scale_to_unit(v, batch, Index{n} * n);
  require_success(lapack::syev(batch, n, v, w), "did not converge");
  undo_scales(w, batch, n, scales);
}

const RegisterKernels kEighKernels{{"eigh", eigh, kLinearAlgebraDTypes}};

}  // namespace
}  // namespace opvet::kernels

#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

void svd(const Call& call) {
  // The routine needs a tall matrix. It sees a wide x as the tall xᵀ = v s uᵀ, so u and vh change places.
  const View x = call.input(0);
  const bool tall = x.size(-2) > x.size(-1);
  const Index batch = x.count_before(-2);
  const int m = lapack::size32(x.size(tall ? -2 : -1));
  const int n = lapack::size32(x.size(tall ? -1 : -2));
  double* u = write(tall ? call.output(0).transposed() : call.output(2));
  if (n == 0) return write_identities(u, batch, m);  // only full_matrices gives an empty matrix any vectors

  double* vt = write(tall ? call.output(2).transposed() : call.output(0));
  double* s = write(call.output(1));
  double* a = clone(tall ? x.transposed() : x);
  require_finite(a, x.count());
  const double* scales = scale_to_unit(a, batch, Index{m} * n);
  require_success(lapack::gesvd(batch, m, n, call.flag("full_matrices"), a, u, s, vt), "did not converge");
  undo_scales(s, batch, n, scales);
}

const RegisterKernels kSvdKernels{{"svd", svd, kLinearAlgebraDTypes}};

}  // namespace
}  // namespace opvet::kernels

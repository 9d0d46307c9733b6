#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

void qr(const Call& call) {
  const View x = call.input(0).transposed();
  const Index batch = x.count_before(-2);
  const int m = lapack::size32(x.size(-1));
  const int n = lapack::size32(x.size(-2));
  const int k = std::min(m, n);
  double* a = clone(x);
  require_finite(a, x.count());
  const double* scales = scale_to_unit(a, batch * n, m);  // scaling a column of x scales only that column of r
  double* tau = scratch(batch * k);
  lapack::geqrf(batch, m, n, a, tau);

  double* r = write(call.output(1).transposed());
  launch(batch * n, k, [=] OPVET_SHARED(Index column, Index row) {
    r[column * k + row] = row <= column % n ? a[column * m + row] / scales[column] : 0;
  });
  double* q = write_from(call.output(0).transposed(), View::packed(a, x.shape).narrowed(-2, 0, k));
  lapack::orgqr(batch, m, k, q, tau);
}

const RegisterKernels kQrKernels{{"qr", qr, kLinearAlgebraDTypes}};

}  // namespace
}  // namespace opvet::kernels

#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

void cholesky(const Call& call) {
  // The routine's lower triangle is the upper one of a row-major matrix.
  const bool upper = call.flag("upper");
  const View x = call.input(0);
  const View out = call.output();
  const Index batch = x.count_before(-2);
  const int n = lapack::size32(x.size(-1));
  double* a = upper ? write_from(out, x) : write_from(out.transposed(), x.transposed());
  require_finite(a, x.count());
  require_success(lapack::potrf(batch, n, a), "is not positive definite");

  // The routine may take a NaN pivot, which overflow makes of an indefinite matrix, for a positive one.
  int* broken = scratch<int>(batch);
  launch(batch, [=] OPVET_SHARED(Index matrix) { broken[matrix] = a[(matrix + 1) * n * n - 1] > 0 ? 0 : 1; });
  require_success(download(broken, batch), "is not positive definite");

  launch(batch * n, n, [=] OPVET_SHARED(Index column, Index row) {
    if (row < column % n) a[column * n + row] = 0;
  });
}

const RegisterKernels kCholeskyKernels{{"cholesky", cholesky, kLinearAlgebraDTypes}};

}  // namespace
}  // namespace opvet::kernels

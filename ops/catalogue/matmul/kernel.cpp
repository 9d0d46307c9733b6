#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

void matmul(const Call& call) {
  View x = call.input(0);
  View y = call.input(1);
  View out = call.output();
  const bool transpose_x = call.flag("transpose_x");
  const bool transpose_y = call.flag("transpose_y");
  // A 1-D x is a row and a 1-D y a column. Unless it is transposed, the output lacks its axis of size 1.
  if (y.rank() == 1) {
    y = y.with_new_axis(1);
    if (!transpose_y) out = out.with_new_axis(out.rank());
  }
  if (x.rank() == 1) {
    x = x.with_new_axis(0);
    if (!transpose_x) out = out.with_new_axis(out.rank() - 1);
  }
  multiply(x, transpose_x, y, transpose_y, out);
}

const RegisterKernels kMatmulKernels{{"matmul", matmul}};

}  // namespace
}  // namespace opvet::kernels

#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

void cumsum(const Call& call) {
  const Shape axis{call.integer("axis")};
  const Rows x = read_rows(call.input(0).with_last(axis));
  double* out = write(call.output().with_last(axis));
  launch(x.count, [=] OPVET_SHARED(Index row) {
    Total total;
    for (Index i = row * x.length; i < (row + 1) * x.length; ++i) {
      total.add(x.entries[i]);
      out[i] = total.over(1);
    }
  });
}

const RegisterKernels kCumsumKernels{{"cumsum", cumsum}};

}  // namespace
}  // namespace opvet::kernels

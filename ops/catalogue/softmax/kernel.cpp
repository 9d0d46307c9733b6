#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

void softmax(const Call& call) {
  const Shape axis{call.integer("axis")};
  softmax_of(read_rows(call.input(0).with_last(axis)), write(call.output().with_last(axis)));
}

void log_softmax(const Call& call) {
  const Shape axis{call.integer("axis")};
  const Rows x = read_rows(call.input(0).with_last(axis));
  const Peak* peaks = peaks_of(x);
  const Exponentials* sums = exponentials_of(x, peaks);
  double* logs = scratch(x.count);
  launch(x.count, [=] OPVET_SHARED(Index row) { logs[row] = sums[row].log_sum(); });
  double* out = write(call.output().with_last(axis));
  launch(x.count, x.length, [=] OPVET_SHARED(Index row, Index k) {
    out[row * x.length + k] = (x.entries[row * x.length + k] - peaks[row].value) - logs[row];
  });
}

const RegisterKernels kSoftmaxKernels{{"softmax", softmax}, {"log_softmax", log_softmax}};

}  // namespace
}  // namespace opvet::kernels

#include <string>

#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

// The rows that are not ignored. Throws for a label that is no class.
Index count_labelled(const std::vector<Index>& labels, Index classes, Index ignored) {
  Index labelled = 0;
  for (const Index label : labels) {
    if (label == ignored) continue;
    if (label < 0 || label >= classes) {
      throw KernelError("label " + std::to_string(label) + " is outside [0, " + std::to_string(classes) + ")");
    }
    ++labelled;
  }
  return labelled;
}

void cross_entropy(const Call& call) {
  const Rows x = read_rows(call.input(0));
  const auto* labels = read<Index>(call.input(1));
  const Index ignored = call.integer("ignore_index");
  const Index labelled = count_labelled(download(labels, x.count), x.length, ignored);
  const Peak* peaks = peaks_of(x);
  const Exponentials* sums = exponentials_of(x, peaks);
  double* losses = scratch(x.count);
  launch(x.count, [=] OPVET_SHARED(Index row) {
    const Index label = labels[row];
    losses[row] = label == ignored ? 0 : (peaks[row].value - x.entries[row * x.length + label]) + sums[row].log_sum();
  });
  reduce_losses(call, losses, x.count, labelled);
}

void one_hot_kernel(const Call& call) {
  const View mask = call.output();
  const auto* labels = read<Index>(call.input(1));
  const Index ignored = call.integer("ignore_index");
  const Index classes = mask.size(1);
  double* out = write(mask);
  launch(mask.size(0), classes, [=] OPVET_SHARED(Index row, Index column) {
    out[row * classes + column] = labels[row] == column && column != ignored ? 1 : 0;
  });
}

const RegisterKernels kCrossEntropyKernels{{"cross_entropy", cross_entropy}, {"_one_hot", one_hot_kernel}};

}  // namespace
}  // namespace opvet::kernels

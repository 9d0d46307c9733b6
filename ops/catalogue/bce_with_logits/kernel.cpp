#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

// (1 − label) softplus(x) + label softplus(−x), whose terms do not cancel.
void bce_with_logits(const Call& call) {
  const View input = call.input(0);
  const Index count = input.count();
  const double* x = read(input);
  const double* label = read(call.input(1).broadcast_to(input.shape));
  double* losses = scratch(count);
  launch(count, [=] OPVET_SHARED(Index i) {
    losses[i] = (x[i] > 0 ? 1 - label[i] : label[i]) * std::fabs(x[i]) + softplus_excess(x[i]);
  });
  reduce_losses(call, losses, count, count);
}

const RegisterKernels kBceWithLogitsKernels{{"bce_with_logits", bce_with_logits}};

}  // namespace
}  // namespace opvet::kernels

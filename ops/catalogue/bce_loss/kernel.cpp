#include "backend/rows.hpp"

namespace opvet::kernels {
namespace {

void bce_loss(const Call& call) {
  const View input = call.input(0);
  const Index count = input.count();
  const double* x = read(input);
  const double* label = read(call.input(1).broadcast_to(input.shape));
  const double* weight = call.has(2) ? read(call.input(2).broadcast_to(input.shape)) : nullptr;
  double* losses = scratch(count);
  launch(count, [=] OPVET_SHARED(Index i) {
    constexpr double kFloor = -100;
    const double loss =
        -(label[i] * larger(std::log(x[i]), kFloor) + (1 - label[i]) * larger(std::log1p(-x[i]), kFloor));
    losses[i] = weight == nullptr ? loss : weight[i] * loss;
  });
  reduce_losses(call, losses, count, count);
}

const RegisterKernels kBceLossKernels{{"bce_loss", bce_loss}};

}  // namespace
}  // namespace opvet::kernels

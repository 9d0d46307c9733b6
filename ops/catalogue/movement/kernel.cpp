#include "backend/kernel.hpp"

namespace opvet::kernels {
namespace {

void reshape(const Call& call) {
  const View x = call.input(0);
  const View out = call.output();
  copy(x, View::packed(out.data, out.type, x.shape));
}

void transpose(const Call& call) {
  const View x = call.input(0);
  Shape reversed;
  for (Index axis = x.rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
  copy(x.permuted(call.is_null("perm") ? reversed : call.integers("perm")), call.output());
}

void slice(const Call& call) {
  View x = call.input(0);
  const View out = call.output();
  const Shape axes = call.integers("axes");
  const Shape starts = call.integers("starts");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index start = starts[i] < 0 ? std::max(starts[i] + x.size(axes[i]), Index{0}) : starts[i];
    x = x.narrowed(axes[i], start, out.size(axes[i]));
  }
  copy(x, out);
}

void concat(const Call& call) {
  const View x = call.input(0);
  const View y = call.input(1);
  const View out = call.output();
  const Index axis = call.integer("axis");
  copy(x, out.narrowed(axis, 0, x.size(axis)));
  copy(y, out.narrowed(axis, x.size(axis), y.size(axis)));
}

void broadcast_and_cast(const Call& call) {
  const View out = call.output();
  copy(call.input(0).broadcast_to(out.shape), out);
}

void diag_embed(const Call& call) {
  const View input = call.input(0);
  const Index n = input.size(-1);
  const double* x = read(input);
  double* out = write(call.output());
  launch(input.count(), n,
         [=] OPVET_SHARED(Index row, Index column) { out[row * n + column] = row % n == column ? x[row] : 0; });
}

const RegisterKernels kMovementKernels{
    {"reshape", reshape},      {"transpose", transpose},     {"slice", slice},
    {"concat", concat},        {"cast", broadcast_and_cast}, {"_broadcast_to", broadcast_and_cast},
    {"diag_embed", diag_embed}};

}  // namespace
}  // namespace opvet::kernels

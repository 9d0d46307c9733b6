#include "support/broadcast_runs.hpp"

namespace opvet {

BroadcastRuns::BroadcastRuns(const Signature& signature, const Shape& output)
    : steps(signature.inputs.size()), starts(steps.size()) {
  if (count_of(output) == 0) return;
  std::vector<Shape> strides;
  for (std::size_t input = 0; input < steps.size(); ++input)
    strides.push_back(broadcast_strides(signature.shape(input), output));
  Shape outer = output;
  for (; !outer.empty(); outer.pop_back()) {
    if (outer.back() == 1) continue;
    std::vector<Index> moves(steps.size());
    std::ranges::transform(strides, moves.begin(), [&](const Shape& own) { return own[outer.size() - 1] != 0; });
    if (length > 1 && moves != steps) break;
    steps = moves;
    length *= outer.back();
  }
  for (std::size_t input = 0; input < steps.size(); ++input) starts[input] = offsets_of(outer, strides[input]);
}

}  // namespace opvet

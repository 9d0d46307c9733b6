#include "support/broadcast_runs.hpp"

#include <algorithm>

namespace opvet {

BroadcastRuns::BroadcastRuns(const Signature& signature, const Shape& output)
    : steps(signature.inputs.size()), starts(steps.size()) {
  const Index count = count_of(output);
  if (count == 0) return;
  const auto is_one_run = [&](const auto& input) { return input->shape == output || count_of(input->shape) == 1; };
  if (std::ranges::all_of(signature.inputs, is_one_run)) {
    length = count;
    for (std::size_t input = 0; input < steps.size(); ++input) {
      steps[input] = count_of(signature.shape(input)) > 1 ? 1 : 0;
      starts[input] = {0};
    }
    return;
  }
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

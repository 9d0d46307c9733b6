#include "explore/subjects/broadcast_input.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace opvet::explorer {
namespace {

// A frame of this rank has 32 sets of axes.
constexpr std::size_t kMostAxesOfFrame = 5;

using Expressions = std::vector<std::string>;

bool broadcasts_to(const Expressions& shape, const Expressions& frame) {
  const auto fits = [](const std::string& own, const std::string& other) { return own == other || own == "1"; };
  return !shape.empty() && shape.size() <= frame.size() && frame.size() <= kMostAxesOfFrame &&
         std::equal(shape.rbegin(), shape.rend(), frame.rbegin(), fits);
}

}  // namespace

Settings BroadcastInput::with_ones(Axes ones, bool drops) const { return {{key, 1 + 2 * ones + (drops ? 1 : 0)}}; }

void BroadcastInput::choose(Chooser& chooser, std::vector<Shape>& shapes) const {
  const Index choice = chooser.of_family(key.name, Index{2} << rank) - 1;
  if (choice < 0) return;
  Shape shape = shapes[frame];
  if (std::ssize(shape) != rank) throw InputError("the frame of a broadcast has another rank");
  const auto is_one = [&](Index from_end) { return (choice / 2 >> from_end & 1) != 0; };
  for (Index from_end = 0; from_end < rank; ++from_end) {
    if (is_one(from_end)) shape[rank - 1 - from_end] = 1;
  }
  // One axis stays, since a tensor without any has its own rules for the result's dtype.
  while (choice % 2 == 1 && shape.size() > 1 && is_one(std::ssize(shape) - 1)) shape.erase(shape.begin());
  shapes[input] = shape;
}

std::vector<BroadcastInput> broadcast_inputs(const Case& given, const SizeModel& model) {
  std::vector<BroadcastInput> found;
  const std::vector<InputRecipe>& inputs = given.inputs;
  const auto expressions = [&](std::size_t i) { return model.named.inputs.at(inputs[i].name).shape; };
  for (std::size_t i = 0; i < inputs.size() && inputs.size() <= kMostListedInputs; ++i) {
    const DType dtype = inputs[i].type.dtype;
    if (inputs[i].is_fixed || inputs[i].is_updated || !(is_float(dtype) || dtype == DType::boolean)) continue;
    std::optional<std::size_t> frame;
    for (std::size_t other = 0; other < inputs.size(); ++other) {
      const bool is_larger = !frame || count_of(inputs[other].type.shape) > count_of(inputs[*frame].type.shape);
      if (other != i && is_larger && broadcasts_to(expressions(i), expressions(other))) frame = other;
    }
    if (!frame) continue;
    const Shape& own = inputs[i].type.shape;
    const Shape& whole = inputs[*frame].type.shape;
    BroadcastInput& one = found.emplace_back(
        BroadcastInput{{ChoiceKind::family, "broadcast " + inputs[i].name}, i, *frame, std::ssize(whole)});
    for (std::size_t from_end = 0; from_end < whole.size(); ++from_end) {
      if (whole[whole.size() - 1 - from_end] < 2) continue;
      one.long_axes |= 1U << from_end;
      if (from_end >= own.size() || own[own.size() - 1 - from_end] == 1) one.own_ones |= 1U << from_end;
    }
  }
  return found;
}

}  // namespace opvet::explorer

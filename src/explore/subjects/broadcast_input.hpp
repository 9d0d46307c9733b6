#pragma once

#include "explore/subjects/size_model.hpp"

namespace opvet::explorer {

// An input of a user's case whose shape broadcasts to that of another input, its frame. It may get any other such
// shape. In a set of axes, bit i stands for the axis that is i from the last.
struct BroadcastInput {
  using Axes = unsigned;

  // Gives it the frame's shape but for `ones`, which get the length 1. With `drops`, those at the front are left out.
  Settings with_ones(Axes ones, bool drops) const;
  // Changes the input's shape, if that is chosen. Throws InputError.
  void choose(Chooser& chooser, std::vector<Shape>& shapes) const;

  ChoiceKey key;
  std::size_t input;
  std::size_t frame;
  Index rank;          // of the frame
  Axes long_axes = 0;  // where the frame is longer than 1
  Axes own_ones = 0;   // those of them that the input lacks, or has with the length 1
};

// `model` is one that was inferred.
std::vector<BroadcastInput> broadcast_inputs(const Case& given, const SizeModel& model);

}  // namespace opvet::explorer

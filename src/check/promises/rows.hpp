#pragma once

#include <map>

#include "check/trial/trial.hpp"

namespace opvet {

// Axes along which a call falls into independent rows, each of which is the same function of its inputs.
struct Rows {
  Index count = 0;  // each of the axes has a multiple of so many entries
  // By place among the inputs, and among the results.
  std::map<std::size_t, Index> input_axes;
  std::map<std::size_t, Index> result_axes;
};

// The batch and the positions, but neither features nor the rows of a weight. Where the trace shows none, or there is
// none, it guesses that the first axis is the batch. Only a call of the reference can confirm that.
std::vector<Rows> rows_of(Trial& trial);

// These rows of a tensor that has `count` along the axis, in this order.
Tensor with_rows(const Tensor& tensor, Index axis, Index count, const std::vector<Index>& rows);

}  // namespace opvet

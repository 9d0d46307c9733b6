#pragma once

#include "judge/estimate/estimate.hpp"

namespace opvet {

// A result of which some entries differ from their expected values.
struct OpenResult {
  Estimate& estimate;
  std::size_t result;
  DType dtype;
  const Tensor& actual;  // float64
  const std::vector<Index>& mismatches;
  bool has_explicit_tolerance;
};

// Where a kernel may have taken a decision otherwise, as at a tie or at the boundary between two codes, only a few
// answers are right. Gives each such entry the value and the allowed error of the outcome that is nearest to the
// kernel's, and returns those entries. An entry with too many outcomes to list gets a range around them.
std::vector<Index> decide_by_choices(const OpenResult& open, Expected& expected, Tensor& allowed);

}  // namespace opvet

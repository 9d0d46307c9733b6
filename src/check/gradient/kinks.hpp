#pragma once

#include "check/gradient/gradient_differences.hpp"

// At a kink, such as relu's at 0, the expected value is one choice among many. Any slope between the two one-sided
// slopes is right.
namespace opvet {

struct Kinks {
  std::vector<bool> excused;           // by entry; empty where there is no kink
  std::optional<CheckResult> failure;  // an entry at a kink lies beyond both of its one-sided slopes
};

// Finds which of the entries that differ from their expected values lie at a kink. `known` marks the kinks that the
// oracle knows of, and is empty without one; finite differences then find them.
Kinks find_kinks(const GradientDifferences& differences, const ClaimedGradient& gradient,
                 const std::vector<Index>& suspects, const std::vector<bool>& known);

}  // namespace opvet

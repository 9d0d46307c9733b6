#pragma once

#include "check/gradient/gradient_differences.hpp"

// Tied entries may share their cotangent in any way, but moved together they have one slope: the sum of their shares.
namespace opvet {

using EntryMarks = std::vector<std::vector<bool>>;  // by gradient

struct Shares {
  std::optional<CheckResult> failure;
  std::size_t gradient = 0;     // the place of the one that failed
  bool sees_something = false;  // shares of zero would have failed
};

Shares check_shares(GradientDifferences& differences, const std::vector<ClaimedGradient>& gradients,
                    const EntryMarks& ties);

// The entries that may be tied where no oracle tells which are: those whose value another has too.
EntryMarks repeated_values(const std::vector<ClaimedGradient>& gradients);

}  // namespace opvet

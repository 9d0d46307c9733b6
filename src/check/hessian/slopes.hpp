#pragma once

#include "check/differences/differencer.hpp"
#include "check/expected/estimate.hpp"
#include "check/trial/variables.hpp"

// Finite differences along a whole direction, against which each entry of a product with that direction is judged.
namespace opvet {

inline constexpr const char* kNothingResolved =
    "finite differences resolve nothing here: an all-zero answer would pass";

// The direction times `step`, which suits all of its entries; 0 where one of them cannot move.
Line line_along(const Variable& moved, const Tensor& direction, double relative, std::optional<double> delta,
                double& step);

// Entries at a tie, or without a slope, are left undecided in `allowed` if the check would otherwise fail.
CheckResult verdict_on_slopes(const Tensor& actual, const Tensor& slopes, Tensor& allowed, Estimate& estimate,
                              std::size_t result, Effort effort);

}  // namespace opvet

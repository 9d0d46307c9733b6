#pragma once

#include "check/gradient/gradient_differences.hpp"

namespace opvet {

// A direction that moves all entries also adds up their allowed errors, and in a half type those soon hide any fault.
// This moves a small group of entries at a time, in every slice at once, until all have moved. A sample of entries
// also moves alone, which shows an error of a few roundings where many entries have it.
Probed judge_in_groups(GradientDifferences& differences, ClaimedGradient gradient);

}  // namespace opvet

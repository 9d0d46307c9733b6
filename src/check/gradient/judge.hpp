#pragma once

#include "check/differences/differencer.hpp"
#include "check/gradient/sources.hpp"

namespace opvet {

// One verdict for each variable. Each gradient is compared with its expected values, and then, given a `method`, with
// finite differences.
std::vector<MergedVerdict> judge_gradients(Trial& trial, const DeviceGradients& actual, Differencer& differencer,
                                           std::optional<Method> method, bool has_cotangents_of_file);

}  // namespace opvet

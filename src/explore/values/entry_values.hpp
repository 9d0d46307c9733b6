#pragma once

#include "explore/values/profile.hpp"

namespace opvet::explorer {

// Turns plain values, of which there is at least one, into those of a profile that knows nothing of matrices.
void vary_entries(std::span<double> values, Profile profile, const InputTraits& traits, const TensorType& type,
                  Random random);

// Scales the values by a power of two where that brings them nearer, and cuts off what is still outside. `stand_in`
// replaces those that must be finite and are not.
void fit_to_limits(std::span<double> values, const ValueLimits& limits, DType dtype, double stand_in);

// The last entry of each row that is −∞ throughout.
std::vector<Index> fully_masked_rows(std::span<const double> values, const Shape& shape);

}  // namespace opvet::explorer

#pragma once

#include "explore/values/profile.hpp"

namespace opvet::explorer {

// Turns plain values, of which there is at least one, into those of a profile that knows nothing of matrices.
void vary_entries(std::span<double> values, Profile profile, const InputTraits& traits, const TensorType& type,
                  Random random);

}  // namespace opvet::explorer

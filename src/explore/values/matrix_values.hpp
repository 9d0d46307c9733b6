#pragma once

#include "explore/values/profile.hpp"

namespace opvet::explorer {

// Turns a stack of plain matrices, none of them empty, into those of a profile from `singular` on.
void vary_matrices(std::vector<double>& values, Profile profile, const Needs& needs, const TensorType& type,
                   Random random);

// For the sparse, banded and small-integer profiles. Exact zeros and equal entries make divide-and-conquer methods
// deflate, which random matrices never do.
void give_matrices_pattern(std::vector<double>& values, Profile profile, const Needs& needs, const Shape& shape,
                           Random random);

}  // namespace opvet::explorer

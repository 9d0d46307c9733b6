#pragma once

#include "explore/schedule/families.hpp"

namespace opvet::explorer {

// The families that only ops of the catalogue have. In each, two extremes meet that chance seldom brings together.
std::vector<Family> catalogue_families(const Subject& subject, const Choices& choices);

}  // namespace opvet::explorer

#pragma once

#include "explore/subject.hpp"

namespace opvet::explorer {

// The choices of a subject's first `count` cases; a larger count only adds to them. Every other case is about sizes
// and layouts, and the rest about values. Each is the one of several candidates that has the most new pairs of choices.
std::vector<Settings> schedule(const Subject& subject, int count, std::uint64_t seed);

}  // namespace opvet::explorer

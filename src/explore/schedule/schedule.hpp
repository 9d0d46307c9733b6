#pragma once

#include "explore/subjects/subject.hpp"

namespace opvet::explorer {

// The choices of a subject's first `count` cases; a larger count only adds to them. Each case is the one of several
// candidates for its plan that has the most new pairs of choices.
std::vector<Settings> schedule(const Subject& subject, int count, std::uint64_t seed, int edition);

}  // namespace opvet::explorer

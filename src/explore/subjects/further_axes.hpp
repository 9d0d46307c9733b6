#pragma once

#include "explore/subjects/infer_sizes.hpp"

namespace opvet::explorer {

// Gives sizes of their own to axes that the example's numbers do not tell apart: those of length 0 or 1, and those
// that are equal by chance. It adds what the kernel refuses to `unreached`.
void free_further_axes(const Example& example, SizeModel& model, std::vector<std::string>& unreached);

}  // namespace opvet::explorer

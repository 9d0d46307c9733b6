#pragma once

#include "rounding/rounding_model.hpp"

namespace opvet {

// Notes the sums of a lowered graph whose parts a kernel may store in a half type, if it promises `partial_sums`. They
// are the products that lead to a half result, and the other sums that are such a result but for a scale or a bias.
void note_half_parts(Graph& lowered, const RoundingModel& model);

}  // namespace opvet

#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// The verdicts of one call stand, unless the baseline draws random numbers and that call cannot tell. Then the
// distribution of many calls decides.
Verdicts allowing_for_random_numbers(Trial& trial, Verdicts of_one_call, bool is_measured);

}  // namespace opvet

#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// The check `grad`. A gradient is compared entry by entry with every source of expected values that the case has, and
// with finite differences, which also decide at kinks.
Verdicts check_gradient(Trial& trial);

}  // namespace opvet

#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// The check `properties`: one verdict for each identity of the op, such as Q R = A.
Verdicts check_properties(Trial& trial);

}  // namespace opvet

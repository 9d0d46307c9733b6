#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// The checks `hessian` and `third_order`: one verdict for each block.
Verdicts check_hessian(Trial& trial);
Verdicts check_third_order(Trial& trial);

}  // namespace opvet

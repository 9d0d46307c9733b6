#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// The check `output`: one verdict for each result.
Verdicts check_output(Trial& trial);

}  // namespace opvet

#pragma once

#include "check/expected/case_estimate.hpp"

// The checks of a case that is too large for a whole oracle, finite differences and the many calls of the usual guards.
namespace opvet {

// Whether the case is so large, and has no op or option that needs its tensors whole.
bool suits_tiles(const Case& spec);
// Whether it also has only the checks that tiles serve, and its ops allow tiles for them.
bool is_all_in_tiles(const Case& spec);

// Each gives nothing where the usual check must run. Its verdicts include those of the guards.
std::optional<Verdicts> check_large_output(Trial& trial);
std::optional<Verdicts> check_large_gradient(Trial& trial);

// With the decisions that the kernel has shown.
OracleSetting setting_of_tiles(Trial& trial);

}  // namespace opvet

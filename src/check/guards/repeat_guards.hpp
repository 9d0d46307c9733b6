#pragma once

#include "check/trial/trial.hpp"

// Guards that take several calls of a user's kernel; the others are in its worker. They give a verdict only where they
// fail.
namespace opvet {

// The same call must give the same result, up to rounding. `first` is what it gave before.
Verdicts check_repeatable(Trial& trial, const Computation& computation, const Tensors& first);
// A call with other inputs must not give the earlier result.
Verdicts check_not_stale(Trial& trial);

}  // namespace opvet

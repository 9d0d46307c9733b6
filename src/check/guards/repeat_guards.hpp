#pragma once

#include "check/trial/trial.hpp"

// Guards that take several calls of a user's kernel; the others are in its worker. They give a verdict only where they
// fail.
namespace opvet {

// The same call must give the same result, up to rounding. `first` is what it gave before.
Verdicts check_repeatable(Trial& trial, const Computation& computation, const Tensors& first);
// The same with one call, after others that may have left state behind.
Verdicts check_still_repeatable(Trial& trial, const Computation& computation, const Tensors& first);

// A call's results in the dtypes of those of `first`, to which a float32 loss may have been rounded.
Tensors run_like(const Trial& trial, const Computation& computation, const Tensors& first);
// Fails, with `what` as its reason, where `again` is further from `first` than rounding explains.
Verdicts compare_calls(Trial& trial, const Computation& computation, const Tensors& first, const Tensors& again,
                       Guard guard, const std::string& what);
Verdicts guard_failure(CheckResult verdict, const std::string& tensor, Guard guard, const std::string& what);

}  // namespace opvet

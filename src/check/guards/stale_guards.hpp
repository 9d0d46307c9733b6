#pragma once

#include "check/trial/trial.hpp"

// A call with other inputs must give their result, and not an earlier one. These give a verdict only where they fail.
namespace opvet {

Verdicts check_forward_not_stale(Trial& trial);
// `first` holds the kernel's gradients for this computation.
Verdicts check_backward_not_stale(Trial& trial, const Computation& computation, const Tensors& first);

// Whether the oracle speaks for other inputs than the case's own. A trace does so where its baseline is not wrong by
// it.
bool definition_holds(const Trial& trial, const Computation& computation,
                      const std::function<bool(const Tensors&)>& is_wrong);

}  // namespace opvet

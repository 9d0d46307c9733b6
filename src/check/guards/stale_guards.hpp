#pragma once

#include "check/trial/trial.hpp"

// A call with other inputs must give their result, and not an earlier one. These give a verdict only where they fail.
namespace opvet {

Verdicts check_forward_not_stale(Trial& trial);
// `first` holds the kernel's gradients for this computation.
Verdicts check_backward_not_stale(Trial& trial, const Computation& computation, const Tensors& first);

}  // namespace opvet

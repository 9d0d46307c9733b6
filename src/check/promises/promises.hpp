#pragma once

#include "check/trial/trial.hpp"

// Guards for a contract's promises of the same bits. They give no verdict where the promise is kept, or is not made.
namespace opvet {

// Of the outputs and the gradients.
Verdicts check_reproducible(Trial& trial);
// Of the outputs.
Verdicts check_batch_invariant(Trial& trial);

// Passes if both have the same entries, with the same sign at each zero. Any NaN matches any other.
CheckResult compare_bits(const Tensor& actual, const Tensor& expected, const std::string& source);

}  // namespace opvet

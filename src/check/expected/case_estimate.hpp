#pragma once

#include "check/trial/trial.hpp"
#include "judge/estimate/oracle_estimate.hpp"

namespace opvet {

// Without anything that the kernel has shown.
OracleSetting oracle_setting(const Trial& trial);

// By the oracle, which follows the kernel's free signs and the decisions that it has shown. Throws OpError.
std::unique_ptr<Estimate> oracle_estimate(Trial& trial, const Computation& computation);

// For a user's own op without a definition. The values are the baseline's in its widest dtype, else `stored` where
// that has one, else the tested device's own in its widest dtype.
std::unique_ptr<Estimate> measured_estimate(Trial& trial, const Computation& computation, const Tensors& actual,
                                            const Tensors& stored = {});

// By the oracle where the op has one, and else measured.
std::unique_ptr<Estimate> estimate_of(Trial& trial, const Computation& computation, const Tensors& actual,
                                      const Tensors& stored = {});

}  // namespace opvet

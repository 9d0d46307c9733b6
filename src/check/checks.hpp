#pragma once

#include "check/trial.hpp"
#include "check/verdict.hpp"

namespace opvet {

using Verdicts = std::vector<CheckResult>;

// Runs the case's checks. A device's failure becomes a verdict.
Verdicts run_checks(Trial& trial);

CheckResult verdict_of(const DeviceFailure& failure, const std::string& check);

// Each check by itself. They throw DeviceFailure, and OpError where the oracle refuses the case.
Verdicts check_output(Trial& trial);
Verdicts check_properties(Trial& trial);
Verdicts check_gradient(Trial& trial);
Verdicts check_hessian(Trial& trial);
Verdicts check_third_order(Trial& trial);
// The guards give a verdict only where they fail.
Verdicts check_repeatable(Trial& trial, const Question& question, const Tensors& first);
Verdicts check_not_stale(Trial& trial);

// The first node of a graph that is wrong by itself, in its value or in derivatives up to `order`; empty if none is.
std::string first_wrong_node(Trial& trial, int order);

}  // namespace opvet

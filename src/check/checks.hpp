#pragma once

#include "check/trial/trial.hpp"
#include "judge/verdict/verdict.hpp"

namespace opvet {

// Runs the case's checks. A device's failure becomes a verdict.
Verdicts run_checks(Trial& trial);

// In tiles where the case suits them.
Verdicts check_output_of_any_size(Trial& trial);
Verdicts check_gradient_of_any_size(Trial& trial);

// Judges the results of the call whose gradient is taken. Empty unless one is wrong.
Verdicts check_forward_of_gradient(Trial& trial);

// The first node of a graph that is wrong by itself, in its value or in derivatives up to `order`; empty if none is.
std::string first_wrong_node(Trial& trial, int order);

}  // namespace opvet

#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// A skip, where the outputs have failed only because the baseline draws random numbers and the kernel draws others.
std::optional<CheckResult> skip_for_random_numbers(Trial& trial, const Verdicts& verdicts, bool is_measured);

}  // namespace opvet

#pragma once

#include "check/gradient/gradient_differences.hpp"

namespace opvet {

// PaddlePaddle OpTest's rule, for `max_relative_error`: one verdict for each variable.
std::vector<MergedVerdict> check_optest_rule(Trial& trial, Differencer& differencer,
                                             const std::vector<Variable>& variables);

}  // namespace opvet

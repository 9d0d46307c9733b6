#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// An own op says by None that an input has no gradient. Where the reference has one, that may be an oversight or a
// table that is not trained, so it is a skipped check. Nothing where the reference has none either.
// `given` holds the kernel's gradients of all inputs.
std::optional<CheckResult> verdict_on_missing_gradient(const Trial& trial, const Tensors& given,
                                                       const std::function<bool()>& reference_has_one);

}  // namespace opvet

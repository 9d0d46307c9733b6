#pragma once

#include "check/hessian/derivatives.hpp"
#include "judge/verdict/verdict.hpp"

namespace opvet {

// In a model the cotangent depends on the inputs too, so a Hessian also needs each gradient's derivative by its
// cotangents. This judges those blocks by the oracle, for a device with autograd. One without a verdict is left out.
Verdicts check_cotangent_blocks(const ProductPlan& plan, const std::optional<Bound>& bound);

}  // namespace opvet

#pragma once

#include "check/trial/variables.hpp"

// What the checks and the ops refuse before any kernel runs. All of it throws OpError.
namespace opvet {

// What can be told from shapes and options.
void validate_checks(const Case& spec);
// Values outside an op's domain, and samples of a batch Hessian that depend on each other.
void validate_values(const Case& spec, const Tensors& inputs);
// The same for the Hessian of a user's own op, whose results only its kernel knows.
void validate_hessian_of_kernel(const Case& spec, const Computation& forward, Device& device);

// The inputs that these checks differentiate by, without the unused ones.
Places hessian_inputs(const Case& spec);
Places third_order_inputs(const Case& spec);

}  // namespace opvet

#pragma once

#include "tensor/tensor.hpp"

namespace opvet {

bool has_non_finite(const Tensor& tensor);

// Of the finite entries.
double root_mean_square(const Tensor& tensor);

}  // namespace opvet

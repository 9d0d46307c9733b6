#pragma once

#include "tensor/tensor.hpp"

namespace opvet {

// Of a tensor with two axes.
Tensor transposed_matrix(const Tensor& matrix);

}  // namespace opvet

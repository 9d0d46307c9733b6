#pragma once

#include "tensor/tensor.hpp"

namespace opvet::explorer {

// The largest difference of a kernel's result from a reference's, as a multiple of what two right ones seldom exceed
// where they compute in a type of this unit roundoff. It is no verdict: it only says which case is worth one.
double disagreement(const Tensor& actual, const Tensor& expected, double roundoff);

}  // namespace opvet::explorer

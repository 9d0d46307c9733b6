#pragma once

#include <span>

#include "judge/verdict/verdict.hpp"
#include "tensor/tensor.hpp"

// How far results are off, in other measures than the allowed error. All tensors are float64.
namespace opvet {

// Of the entries that are beyond their allowed error. `scale` is the root mean square of all expected values.
Excess excess_of(std::span<const Mismatch> mismatches, double scale, DType dtype);
Excess excess_of(const Tensor& actual, const Tensor& expected, const Tensor& allowed, DType dtype);

// The distance between two neighbours of the dtype at this value.
double ulp_at(double value, DType dtype);

// The largest error in ulp of the decided entries whose exact values are normal numbers.
std::optional<double> worst_ulp(const Tensor& actual, const Tensor& expected, const Tensor& allowed, DType dtype);

}  // namespace opvet

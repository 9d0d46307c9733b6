#pragma once

#include "judge/estimate/estimate.hpp"

namespace opvet {

// Whether `actual` is an infinity that a value within `allowed` of `expected` rounds to in the dtype.
bool is_right_overflow(double actual, double expected, double allowed, DType dtype);

// Where an underflow or an overflow on the way decides an entry, only a few answers are right: log(1e-40) is −92.1, or
// −∞ where inputs are flushed. Gives each such entry the value and the allowed error of the outcome that is nearest to
// the kernel's, and returns those entries. All tensors are float64; `allowed` is infinite where nothing was decided.
std::vector<Index> decide_by_outcomes(Estimate& estimate, std::size_t result, DType dtype, const Tensor& actual,
                                      Tensor& expected, Tensor& allowed);

}  // namespace opvet

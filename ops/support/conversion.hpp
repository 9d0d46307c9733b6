#pragma once

#include <cmath>

#include "graph/op.hpp"

namespace opvet {

// Completes an op that gives its input, of any dtype, in the dtype of its attribute `to`.
Op conversion(Op op);

// A whole number as an integer dtype holds it, without the bits that do not fit.
template <class Real>
Real wrapped(Real value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (value >= lowest_finite(dtype) && value <= largest_finite(dtype)) return value;
  const Real period = std::ldexp(Real{1}, traits_of(dtype).bits);
  return value - period * std::floor((value - lowest_finite(dtype)) / period);
}

}  // namespace opvet

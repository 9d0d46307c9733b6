#pragma once

#include <algorithm>

#include "tensor/tensor.hpp"

namespace opvet {

bool has_non_finite(const Tensor& tensor);

// Of the finite entries.
double root_mean_square(const Tensor& tensor);

// The step that takes about `most` of so many entries. It is odd, so that it does not stay in one column.
inline Index sampling_stride(Index count, Index most) { return (count / most) | 1; }

// The value below which this share of them lies. There must be one.
template <class Real>
Real quantile(std::vector<Real> values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace opvet

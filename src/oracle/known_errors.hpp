#pragma once

#include <span>
#include <vector>

#include "tensor/tensor.hpp"

namespace opvet {

// Some independent errors of each entry of one value. All tensors are float64. An absent one stands for no errors, and
// NaN for an undecided entry.
class KnownErrors {
 public:
  void add_rounding(std::vector<double> amplitudes);
  // Its amplitude is this share of each finite entry. Such errors take no memory, and a product keeps them as they are.
  void add_relative_rounding(double share);
  void add_variance(Tensor variances);
  void take_relative_errors_of(KnownErrors& factor);

  // Each leaves no errors here. `values` are the entries that have them.
  Tensor take_variance(const Tensor& values);
  // At most 3/4 of the σ that very many samples would give. It is infinite for an undecided entry.
  Tensor take_least_deviation(const Tensor& values);

 private:
  Tensor amplitudes_;             // of the latest rounding that is not relative
  Tensor variances_;              // of all other such errors
  double largest_share_ = 0;      // of one relative rounding
  double relative_variance_ = 0;  // of all of them
};

// Its entries are not set.
Tensor unwritten_doubles(const Shape& shape);
Tensor squares_of(const Tensor& values);
void drop_signs(Tensor& values);

// Whether each entry of the first shape broadcasts to one run of the second's entries.
bool spreads_in_runs(const Shape& shape, const Shape& whole);
// The factors must spread in runs.
void multiply_by_squares(Tensor& variances, const Tensor& factors);
void divide_by_squares(Tensor& variances, const Tensor& divisors);

}  // namespace opvet

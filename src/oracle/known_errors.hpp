#pragma once

#include <span>
#include <vector>

#include "tensor/tensor.hpp"

namespace opvet {

// Some independent errors of each entry of one value. An empty vector stands for none, and NaN for an undecided entry.
class KnownErrors {
 public:
  void add_rounding(std::vector<double> amplitudes);
  // Their signs are dropped.
  void add_variance(std::vector<double> variances);

  // Each leaves no errors here.
  std::vector<double> take_variance();
  // A lower bound of the σ that the oracle's samples would give. It is infinite for an undecided entry.
  Tensor take_least_deviation(const Shape& shape);

 private:
  std::vector<double> amplitudes_;  // of the latest rounding
  std::vector<double> variances_;   // of all other errors
};

std::vector<double> squares_of(std::span<const double> values);
void divide_by_squares(std::span<double> variances, std::span<const double> divisors);

}  // namespace opvet

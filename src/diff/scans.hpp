#pragma once

#include <span>

#include "spec/case.hpp"

// Single passes over the entries of a dataset, which may come in any order.
namespace opvet {

// The largest error among the entries that are outside the bound, or else 0. Infinite where one is not finite.
double largest_excess(std::span<const double> actual, std::span<const double> expected, const Bound& bound);

struct LargestErrors {
  double absolute;  // infinite where values that are not finite differ
  double relative;  // among the finite errors
};
LargestErrors largest_errors(std::span<const double> actual, std::span<const double> expected);

// Each entry may be off by max(atol + rtol·|expected|, floor).
void fill_allowed(std::span<const double> expected, const Bound& bound, double floor, std::span<double> allowed);

// The mean magnitude of the entries that are finite and not zero. Masks such as -1e9 are left out.
class DatasetScale {
 public:
  void add(std::span<const double> values);
  double value() const;

 private:
  double ordinary_sum_ = 0;
  double ordinary_count_ = 0;
  double large_sum_ = 0;
  double large_count_ = 0;
};

}  // namespace opvet

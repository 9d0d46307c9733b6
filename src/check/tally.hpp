#pragma once

#include <span>

#include "check/verdict.hpp"

namespace opvet {

// Error over allowed error: 0 where the values are equal or both NaN, or where `allowed` is infinite (undecided);
// infinite where only one of them is finite, they are unlike, or `allowed` is NaN.
double error_ratio(double actual, double expected, double allowed);

// Compares a tensor with its expected values piece by piece, in constant memory.
class Tally {
 public:
  explicit Tally(Shape shape);

  // The next entries, in row-major order.
  void add(std::span<const double> actual, std::span<const double> expected, std::span<const double> allowed);

  // Sets status (passed or failed), shape, entries, mismatches, undecided and ratio; for a failure also message,
  // worst, map and histogram.
  CheckResult result() const;
};

}  // namespace opvet

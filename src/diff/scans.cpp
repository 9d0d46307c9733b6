#include "diff/scans.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/vectorize.hpp"

namespace opvet {
namespace {

constexpr double kLargeMagnitude = 0x1p13;  // the least common mask is -1e4
constexpr double kLargeUnit = 0x1p64;       // of the sum of large entries, so that it cannot overflow
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

struct MagnitudeSums {
  double ordinary_sum, ordinary_count, large_sum, large_count;
};

OPVET_VECTORIZED MagnitudeSums sum_magnitudes(const double* values, std::size_t count) {
  double ordinary_sum = 0, ordinary_count = 0, large_sum = 0, large_count = 0;
#pragma omp simd simdlen(4) reduction(+ : ordinary_sum, ordinary_count, large_sum, large_count)
  for (std::size_t i = 0; i < count; ++i) {
    const double size = std::fabs(values[i]);
    const bool is_ordinary = (size > 0) & (size < kLargeMagnitude);
    const bool is_large = (size >= kLargeMagnitude) & (size < kUnbounded);
    ordinary_sum += is_ordinary ? size : 0.0;
    ordinary_count += is_ordinary ? 1.0 : 0.0;
    large_sum += is_large ? size * (1 / kLargeUnit) : 0.0;
    large_count += is_large ? 1.0 : 0.0;
  }
  return {ordinary_sum, ordinary_count, large_sum, large_count};
}

}  // namespace

OPVET_VECTORIZED double largest_excess(std::span<const double> actual, std::span<const double> expected,
                                       const Bound& bound) {
  const auto [rtol, atol] = bound;
  std::int64_t largest = 0;  // bits order like the non-negative values, with NaN last, and their maximum vectorises
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double b = expected[i];
    const double error = std::fabs(a - b);
    const bool agree =
        (a == b) | ((a != a) & (b != b)) | ((error <= atol + rtol * std::fabs(b)) & (error < kUnbounded));
    largest = std::max(largest, std::bit_cast<std::int64_t>(error) & -static_cast<std::int64_t>(agree ? 0 : 1));
  }
  return std::fmin(std::bit_cast<double>(largest), kUnbounded);
}

OPVET_VECTORIZED LargestErrors largest_errors(std::span<const double> actual, std::span<const double> expected) {
  std::int64_t absolute = 0;
  std::int64_t relative = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double b = expected[i];
    const double error = std::fabs(a - b);
    const std::int64_t differ = -static_cast<std::int64_t>((a == b) | ((a != a) & (b != b)) ? 0 : 1);
    const std::int64_t finite = -static_cast<std::int64_t>(error < kUnbounded ? 1 : 0);
    absolute = std::max(absolute, std::bit_cast<std::int64_t>(error) & differ);
    relative = std::max(relative, std::bit_cast<std::int64_t>(error / std::fabs(b)) & differ & finite);
  }
  return {std::fmin(std::bit_cast<double>(absolute), kUnbounded), std::bit_cast<double>(relative)};
}

OPVET_VECTORIZED void fill_allowed(std::span<const double> expected, const Bound& bound, double floor,
                                   std::span<double> allowed) {
  const auto [rtol, atol] = bound;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double size = std::fabs(expected[i]);
    allowed[i] = std::max(atol + rtol * (size < kUnbounded ? size : 0.0), floor);
  }
}

void DatasetScale::add(std::span<const double> values) {
  const MagnitudeSums sums = sum_magnitudes(values.data(), values.size());
  ordinary_sum_ += sums.ordinary_sum;
  ordinary_count_ += sums.ordinary_count;
  large_sum_ += sums.large_sum;
  large_count_ += sums.large_count;
}

double DatasetScale::value() const {
  const double count = ordinary_count_ + large_count_;
  if (count == 0) return 0;
  const double mean = ordinary_sum_ / count + large_sum_ / count * kLargeUnit;
  if (8 * ordinary_count_ < count) return mean;
  // Large entries that dwarf a good share of ordinary ones would hide every error in those.
  const double ordinary_mean = ordinary_sum_ / ordinary_count_;
  return mean > 100 * ordinary_mean ? ordinary_mean : mean;
}

}  // namespace opvet

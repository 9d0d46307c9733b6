#pragma once

#include <cmath>
#include <cstring>
#include <limits>

#include "backend/platform.hpp"

namespace opvet::kernels {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// NaN if either is.
OPVET_SHARED inline double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }

// For an exponent of a normal double.
OPVET_SHARED inline double power_of_two(int exponent) {
  const std::uint64_t bits = static_cast<std::uint64_t>(exponent + 1023) << 52;
  double power = 0;
  memcpy(&power, &bits, sizeof power);
  return power;
}

// ⌊log₂|x|⌋ of a normal number; −1023 below those, and 1024 above.
OPVET_SHARED inline int exponent_of(double x) {
  std::uint64_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  return static_cast<int>(bits >> 52 & 0x7ff) - 1023;
}

// The power of two that brings `magnitude` near 1, so that squares stay in range. Scaling by it rounds nothing.
OPVET_SHARED inline double unit_scale(double magnitude) {
  if (magnitude == 0 || !std::isfinite(magnitude)) return 1;
  const int exponent = exponent_of(magnitude);
  return power_of_two(exponent > 1022 ? -1022 : -exponent);
}

OPVET_SHARED inline double logistic(double x) {
  const double small = std::exp(-std::fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

// ln(1 + eˣ) − max(x, 0).
OPVET_SHARED inline double softplus_excess(double x) { return std::log1p(std::exp(-std::fabs(x))); }

}  // namespace opvet::kernels

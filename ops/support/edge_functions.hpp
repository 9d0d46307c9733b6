#pragma once

#include <algorithm>
#include <cmath>

namespace opvet {

// The roundings of 1 that a kernel may lose in a last step, as in π/2 − arcsin x or in ln(1 + a small root).
inline constexpr double kRoundingsOfLastStep = 2;

// What is left of the sensitivity x f′(x) of a function whose domain ends at 1 or −1, where its slope has no bound.
// 1 − |x| is exact there, and x² is off by at most the square of that, so no formula loses a rounding of x.
template <class Real>
Real sensitivity_beside_one(Real x, Real sensitivity, double unit) {
  const Real gap = 1 - std::fabs(x);
  const Real size = std::fabs(sensitivity);
  return std::min(size, std::max<Real>(size * gap * gap / unit, kRoundingsOfLastStep));
}

}  // namespace opvet

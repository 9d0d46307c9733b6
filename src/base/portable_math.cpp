#include "base/portable_math.hpp"

#include <cmath>
#include <initializer_list>
#include <numbers>

namespace opvet {
namespace {

// ln 2 in two parts. The first has trailing zero bits, so its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

}  // namespace

double portable_log(double x) {
  int exponent = 0;
  double fraction = std::frexp(x, &exponent);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --exponent;
  }
  // ln f = 2 (s + s³/3 + s⁵/5 + ...) with s = (f − 1) / (f + 1), and |s| < 0.172.
  const double s = (fraction - 1) / (fraction + 1);
  double series = 0;
  for (const double inverse :
       {1. / 21, 1. / 19, 1. / 17, 1. / 15, 1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3, 1.}) {
    series = series * (s * s) + inverse;
  }
  return exponent * kLn2High + (exponent * kLn2Low + 2 * s * series);
}

double portable_exp(double x) {
  // e^x = 2^k e^r with |r| ≤ ln 2 / 2, and e^r by Taylor's series.
  const int k = static_cast<int>(x * std::numbers::log2e + (x < 0 ? -0.5 : 0.5));
  const double r = (x - k * kLn2High) - k * kLn2Low;
  double series = 1;
  for (int term = 14; term > 0; --term) series = 1 + series * r / term;
  return std::ldexp(series, k);
}

}  // namespace opvet

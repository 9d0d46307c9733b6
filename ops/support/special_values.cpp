// The only file that includes Boost, which is slow to compile.
#include "support/special_values.hpp"

#include <boost/math/special_functions/airy.hpp>
#include <boost/math/special_functions/bernoulli.hpp>
#include <boost/math/special_functions/bessel.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <cmath>
#include <limits>
#include <numbers>

namespace opvet::special {
namespace {

namespace math = boost::math;
namespace policies = boost::math::policies;

constexpr Wide kNoValue = std::numeric_limits<Wide>::quiet_NaN();
constexpr Wide kEndless = std::numeric_limits<Wide>::infinity();
constexpr Wide kPi = std::numbers::pi_v<Wide>;
constexpr Wide kRootOfTwo = std::numbers::sqrt2_v<Wide>;

// With it, Boost throws only where it finds no value.
constexpr policies::policy<policies::overflow_error<policies::ignore_error>> kOverflows;

// From here on, so many terms of an asymptotic series are exact, and below it no exponential factor overflows.
constexpr Wide kLeastAsymptoticBessel = 1000;
constexpr Wide kLeastAsymptoticErfc = 16;
constexpr int kAsymptoticTerms = 16;
// Beyond it, Ai and its slope underflow.
constexpr Wide kLargestAiryArgument = 1000;

template <class Function>
Wide nan_on_error(Wide x, Function function) {
  try {
    return std::isnan(x) ? x : function();
  } catch (const std::exception&) {
    return kNoValue;
  }
}

bool is_pole_of_gamma(Wide x) { return x <= 0 && x == std::floor(x); }

// Hankel's series, of K for a positive x and of I for a negative one.
Wide hankel_series(int order, Wide x) {
  Wide term = 1;
  Wide sum = 1;
  for (int k = 1; k < kAsymptoticTerms; ++k) {
    term *= static_cast<Wide>(4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    sum += term;
  }
  return sum;
}

// J and I are even or odd, as their order is.
Wide with_parity(int order, Wide x, Wide of_size) { return order % 2 == 1 && std::signbit(x) ? -of_size : of_size; }

// By the formula of Euler and Maclaurin, for a positive q.
Wide zeta_of_positive(Wide s, Wide q) {
  constexpr int kCorrections = 12;
  // From s plus this on, each correction is at most a fortieth of the one before.
  constexpr Wide kLeastStartOfTail = 2 * kCorrections;
  Wide sum = 0;
  Wide start = q;
  for (int n = 1; start < s + kLeastStartOfTail; ++n) {
    const Wide term = std::pow(start, -s);
    sum += term;
    // The rest is below the integral from here on.
    if (term * start / (s - 1) <= sum * std::numeric_limits<Wide>::epsilon() / 4) return sum;
    start = q + n;
  }
  const Wide first = std::pow(start, -s);
  Wide tail = start / (s - 1) + Wide(0.5);
  Wide factor = s / (2 * start);
  for (int k = 1; k <= kCorrections; ++k) {
    tail += math::unchecked_bernoulli_b2n<Wide>(k) * factor;
    factor *= (s + 2 * k - 1) * (s + 2 * k) / (start * start * (2 * k + 1) * (2 * k + 2));
  }
  return sum + first * tail;
}

}  // namespace

// The standard library's writes to a global variable.
Wide log_gamma(Wide x) {
  if (std::isinf(x) || is_pole_of_gamma(x)) return kEndless;
  return nan_on_error(x, [&] { return math::lgamma(x, kOverflows); });
}

Wide polygamma(int order, Wide x) {
  if (is_pole_of_gamma(x)) return kNoValue;
  if (std::isinf(x)) return order == 0 ? x : 0;
  return nan_on_error(x, [&] { return math::polygamma(order, x, kOverflows); });
}

Wide hurwitz_zeta(Wide s, Wide q) {
  if (!(s >= 1) || std::isnan(q)) return kNoValue;
  if (s == 1 || is_pole_of_gamma(q)) return kEndless;
  if (std::isinf(q)) return 0;
  if (std::isinf(s)) return q < 0 ? kNoValue : std::pow(q, -s);
  if (q > 0) return zeta_of_positive(s, q);
  // The negative terms are those of two sums that run the other way. They are real only for a whole s.
  const Wide fraction = q - std::floor(q);
  const Wide negative_terms = zeta_of_positive(s, std::ceil(q) - q) - zeta_of_positive(s, 1 - q);
  return zeta_of_positive(s, fraction) + std::pow(Wide(-1), s) * negative_terms;
}

Wide gamma_share(Wide a, Wide x, bool is_upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || std::isinf(a)))) return kNoValue;
  if (a == 0 || std::isinf(x)) return is_upper ? 0 : 1;
  if (x == 0 || std::isinf(a)) return is_upper ? 1 : 0;
  return nan_on_error(x, [&] { return is_upper ? math::gamma_q(a, x, kOverflows) : math::gamma_p(a, x, kOverflows); });
}

Wide inverse_erf(Wide x) {
  return std::fabs(x) > 1 ? kNoValue : nan_on_error(x, [&] { return math::erf_inv(x, kOverflows); });
}

Wide scaled_erfc(Wide x) {
  if (!(x > kLeastAsymptoticErfc)) return std::exp(x * x) * std::erfc(x);
  Wide term = 1;
  Wide sum = 1;
  for (int k = 1; k < kAsymptoticTerms; ++k) {
    term *= (1 - 2 * k) / (2 * x * x);
    sum += term;
  }
  return sum * std::numbers::inv_sqrtpi_v<Wide> / x;
}

Wide normal_quantile(Wide p) {
  return p < 0 || p > 1 ? kNoValue : nan_on_error(p, [&] { return -kRootOfTwo * math::erfc_inv(2 * p, kOverflows); });
}

Wide log_normal_cdf(Wide x) {
  if (x > 0) return std::log1p(-std::erfc(x / kRootOfTwo) / 2);
  return std::log(scaled_erfc(-x / kRootOfTwo) / 2) - x * x / 2;
}

Wide bessel_j(int order, Wide x) {
  if (std::isinf(x)) return 0;
  return with_parity(order, x, nan_on_error(x, [&] { return math::cyl_bessel_j(order, std::fabs(x), kOverflows); }));
}

Wide bessel_y(int order, Wide x) {
  if (x <= 0) return x == 0 ? -kEndless : kNoValue;
  return std::isinf(x) ? 0 : nan_on_error(x, [&] { return math::cyl_neumann(order, x, kOverflows); });
}

Wide bessel_i(int order, Wide x) {
  const Wide size = std::fabs(x);
  if (std::isinf(x)) return with_parity(order, x, size);
  if (size > kLeastAsymptoticBessel) return scaled_bessel_i(order, x) * std::exp(size);
  return with_parity(order, x, nan_on_error(x, [&] { return math::cyl_bessel_i(order, size, kOverflows); }));
}

Wide bessel_k(int order, Wide x) {
  if (x <= 0) return x == 0 ? kEndless : kNoValue;
  if (x > kLeastAsymptoticBessel) return scaled_bessel_k(order, x) * std::exp(-x);
  return nan_on_error(x, [&] { return math::cyl_bessel_k(order, x, kOverflows); });
}

Wide scaled_bessel_i(int order, Wide x) {
  const Wide size = std::fabs(x);
  if (!(size > kLeastAsymptoticBessel)) return bessel_i(order, x) * std::exp(-size);
  return with_parity(order, x, hankel_series(order, -size) / std::sqrt(2 * kPi * size));
}

Wide scaled_bessel_k(int order, Wide x) {
  if (!(x > kLeastAsymptoticBessel)) return bessel_k(order, x) * std::exp(x);
  return hankel_series(order, x) * std::sqrt(kPi / (2 * x));
}

Wide airy_ai(Wide x) {
  if (x > kLargestAiryArgument || std::isinf(x)) return 0;
  return nan_on_error(x, [&] { return math::airy_ai(x, kOverflows); });
}

Wide airy_ai_slope(Wide x) {
  if (x > kLargestAiryArgument) return 0;
  return std::isinf(x) ? kNoValue : nan_on_error(x, [&] { return math::airy_ai_prime(x, kOverflows); });
}

}  // namespace opvet::special

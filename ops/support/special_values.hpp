#pragma once

// The values of special functions. Outside its domain each is NaN, and none throws.
namespace opvet::special {

using Wide = long double;

Wide log_gamma(Wide x);
// The digamma function for order 0. NaN at a pole.
Wide polygamma(int order, Wide x);
// Σ (q + n)⁻ˢ over n = 0, 1, ...
Wide hurwitz_zeta(Wide s, Wide q);
// The share of Γ(a) that its integral has below x, or above it.
Wide gamma_share(Wide a, Wide x, bool is_upper);

Wide inverse_erf(Wide x);
// exp(x²) erfc x
Wide scaled_erfc(Wide x);
// Of the standard normal distribution.
Wide normal_quantile(Wide p);
Wide log_normal_cdf(Wide x);

// Of orders from 0 up.
Wide bessel_j(int order, Wide x);
Wide bessel_y(int order, Wide x);
Wide bessel_i(int order, Wide x);
Wide bessel_k(int order, Wide x);
// Times exp(−|x|), and times exp(x).
Wide scaled_bessel_i(int order, Wide x);
Wide scaled_bessel_k(int order, Wide x);

Wide airy_ai(Wide x);
Wide airy_ai_slope(Wide x);

}  // namespace opvet::special

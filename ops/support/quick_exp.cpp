#include "support/quick_exp.hpp"

#include <cstdint>
#include <limits>
#include <numbers>

#include "base/vectorize.hpp"

namespace opvet {
namespace {

// eˣ = 2ᵏ eʳ with |r| ≤ ln 2 / 2, and eʳ by Taylor's series.
OPVET_VECTORIZED_WITH_FMA void exp_of_each(const double* x, double* out, std::size_t count) {
  constexpr double kRounder = 0x1.8p52;  // a sum with it has no fraction, and holds k in its low bits
  constexpr double kLargestArgument = 707;
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < count; ++i) {
    const double shifted = x[i] * std::numbers::log2e + kRounder;
    const double r = x[i] - (shifted - kRounder) * std::numbers::ln2;
    double series = 1.0 / 39916800;
    series = (((series * r + 1.0 / 3628800) * r + 1.0 / 362880) * r + 1.0 / 40320) * r + 1.0 / 5040;
    series = (((series * r + 1.0 / 720) * r + 1.0 / 120) * r + 1.0 / 24) * r + 1.0 / 6;
    series = ((series * r + 0.5) * r + 1) * r + 1;
    const double power = __builtin_bit_cast(double, (__builtin_bit_cast(std::uint64_t, shifted) + 1023) << 52);
    const double inside = x[i] < -kLargestArgument ? 0 : series * power;
    out[i] = x[i] > kLargestArgument ? kInfinite : inside;
  }
}

}  // namespace

void exp_quickly(std::span<const double> x, double* out) { exp_of_each(x.data(), out, x.size()); }

}  // namespace opvet

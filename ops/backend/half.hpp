#pragma once

#include "backend/scalars.hpp"

namespace opvet::kernels {

// A 16-bit float with this many fraction bits. It shares no code with the oracle's rounding, against which `cast` is
// checked.
template <int kFractionBits>
class Half {
 public:
  OPVET_SHARED explicit Half(double value)
      : bits_(static_cast<std::uint16_t>((std::signbit(value) ? kSign : 0) | rounded(std::fabs(value)))) {}

  OPVET_SHARED explicit operator double() const {
    const double magnitude = value_of(bits_ & ~kSign);
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kLeadingOne = 1 << kFractionBits;
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kInfinityBits = kSign - kLeadingOne;

  OPVET_SHARED static int rounded(double magnitude) {
    if (std::isnan(magnitude)) return kInfinityBits | kLeadingOne / 2;
    int exponent = exponent_of(magnitude);
    if (exponent > kBias) return kInfinityBits;
    if (exponent < 1 - kBias) exponent = 1 - kBias;
    // The leading one, and a carry from rounding, add to the exponent field.
    const auto significand = static_cast<int>(std::rint(magnitude * power_of_two(kFractionBits - exponent)));
    return (exponent + kBias - 1) * kLeadingOne + significand;
  }

  OPVET_SHARED static double value_of(int bits) {
    if (bits > kInfinityBits) return kNaN;
    if (bits == kInfinityBits) return kInfinity;
    const int field = bits < kLeadingOne ? 1 : bits >> kFractionBits;
    return (bits - (field - 1) * kLeadingOne) * power_of_two(field - kBias - kFractionBits);
  }

  std::uint16_t bits_;
};

using Float16 = Half<10>;
using BFloat16 = Half<7>;

}  // namespace opvet::kernels

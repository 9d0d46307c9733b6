#pragma once

#include "backend/scalars.hpp"

namespace opvet::kernels {

// A float that is stored as Bits, with this many fraction bits. Without an infinity, only the last code is NaN. It
// shares no code with the oracle's rounding, against which `cast` is checked.
template <class Bits, int kFractionBits, bool kHasInfinity = true>
class SmallFloat {
 public:
  OPVET_SHARED explicit SmallFloat(double value)
      : bits_(static_cast<Bits>((std::signbit(value) ? kSign : 0) | rounded(std::fabs(value)))) {}

  OPVET_SHARED explicit operator double() const {
    const double magnitude = value_of(bits_ & ~kSign);
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 1 << (8 * sizeof(Bits) - 1);
  static constexpr int kLeadingOne = 1 << kFractionBits;
  static constexpr int kBias = kSign / kLeadingOne / 2 - 1;
  static constexpr int kOverflowBits = kSign - (kHasInfinity ? kLeadingOne : 1);

  OPVET_SHARED static int rounded(double magnitude) {
    if (std::isnan(magnitude)) return kOverflowBits | kLeadingOne / 2;
    int exponent = exponent_of(magnitude);
    if (exponent > kBias + 1) return kOverflowBits;
    if (exponent < 1 - kBias) exponent = 1 - kBias;
    // The leading one, and a carry from rounding, add to the exponent field.
    const auto significand = static_cast<int>(std::rint(magnitude * power_of_two(kFractionBits - exponent)));
    const int bits = (exponent + kBias - 1) * kLeadingOne + significand;
    return bits < kOverflowBits ? bits : kOverflowBits;
  }

  OPVET_SHARED static double value_of(int bits) {
    if (bits > kOverflowBits) return kNaN;
    if (bits == kOverflowBits) return kHasInfinity ? kInfinity : kNaN;
    const int field = bits < kLeadingOne ? 1 : bits >> kFractionBits;
    return (bits - (field - 1) * kLeadingOne) * power_of_two(field - kBias - kFractionBits);
  }

  Bits bits_;
};

using Float16 = SmallFloat<std::uint16_t, 10>;
using BFloat16 = SmallFloat<std::uint16_t, 7>;
using Float8E4M3 = SmallFloat<std::uint8_t, 3, false>;
using Float8E5M2 = SmallFloat<std::uint8_t, 2>;

// An integer that takes the whole part of a value, or the nearest end of its range.
template <class Bits, int kLowest, int kLargest>
class SmallInteger {
 public:
  OPVET_SHARED explicit SmallInteger(double value)
      : bits_(static_cast<Bits>(value > kLargest ? kLargest : (value > kLowest ? value : kLowest))) {}

  OPVET_SHARED explicit operator double() const { return bits_; }

 private:
  Bits bits_;
};

using Int8 = SmallInteger<std::int8_t, INT8_MIN, INT8_MAX>;
using UInt8 = SmallInteger<std::uint8_t, 0, UINT8_MAX>;
using Int16 = SmallInteger<std::int16_t, INT16_MIN, INT16_MAX>;

}  // namespace opvet::kernels

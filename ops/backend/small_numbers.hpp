#pragma once

#include "backend/scalars.hpp"

namespace opvet::kernels {

// What the codes beyond a format's range are. One that has no NaN there may have it in place of −0.
enum class Beyond : std::uint8_t { infinity, nan, nan_as_negative_zero, nothing };

// A float in the low bits of Bits. It shares no code with the oracle's rounding, against which `cast` is checked.
template <class Bits, int kExponentBits, int kFractionBits, Beyond kBeyond>
class SmallFloat {
 public:
  OPVET_SHARED explicit SmallFloat(double value) {
    const int magnitude = rounded(std::fabs(value));
    const bool has_sign = std::signbit(value) && !(kBeyond == Beyond::nan_as_negative_zero && magnitude == 0);
    bits_ = static_cast<Bits>((has_sign ? kSign : 0) | magnitude);
  }

  OPVET_SHARED explicit operator double() const {
    if (kBeyond == Beyond::nan_as_negative_zero && bits_ == kSign) return kNaN;
    const double magnitude = value_of(bits_ & (kSign - 1));
    return bits_ >= kSign ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 1 << (kExponentBits + kFractionBits);
  static constexpr int kLeadingOne = 1 << kFractionBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - (kBeyond == Beyond::nan_as_negative_zero ? 0 : 1);
  // What a number beyond the range becomes.
  static constexpr int kOverflowBits =
      kSign - (kBeyond == Beyond::infinity ? kLeadingOne : (kBeyond == Beyond::nan_as_negative_zero ? 0 : 1));

  OPVET_SHARED static int rounded(double magnitude) {
    if (std::isnan(magnitude)) return kBeyond == Beyond::infinity ? kOverflowBits | kLeadingOne / 2 : kOverflowBits;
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
    if (bits == kOverflowBits && kBeyond != Beyond::nothing) return kBeyond == Beyond::infinity ? kInfinity : kNaN;
    const int field = bits < kLeadingOne ? 1 : bits >> kFractionBits;
    return (bits - (field - 1) * kLeadingOne) * power_of_two(field - kBias - kFractionBits);
  }

  Bits bits_;
};

using Float16 = SmallFloat<std::uint16_t, 5, 10, Beyond::infinity>;
using BFloat16 = SmallFloat<std::uint16_t, 8, 7, Beyond::infinity>;
using Float8E4M3 = SmallFloat<std::uint8_t, 4, 3, Beyond::nan>;
using Float8E5M2 = SmallFloat<std::uint8_t, 5, 2, Beyond::infinity>;
using Float8E4M3Fnuz = SmallFloat<std::uint8_t, 4, 3, Beyond::nan_as_negative_zero>;
using Float8E5M2Fnuz = SmallFloat<std::uint8_t, 5, 2, Beyond::nan_as_negative_zero>;
using Float6E2M3 = SmallFloat<std::uint8_t, 2, 3, Beyond::nothing>;
using Float6E3M2 = SmallFloat<std::uint8_t, 3, 2, Beyond::nothing>;
using Float4E2M1 = SmallFloat<std::uint8_t, 2, 1, Beyond::nothing>;

// A power of two, as the scale of a block. Halfway between two goes up.
class Float8E8M0 {
 public:
  OPVET_SHARED explicit Float8E8M0(double value) {
    const int exponent = exponent_of(std::fabs(value));
    if (!std::isfinite(value) || exponent > kBias) return;
    bits_ = static_cast<std::uint8_t>(
        exponent < -kBias ? 0 : exponent + kBias + (std::fabs(value) >= 1.5 * power_of_two(exponent) ? 1 : 0));
  }

  OPVET_SHARED explicit operator double() const { return bits_ == kNanBits ? kNaN : power_of_two(bits_ - kBias); }

 private:
  static constexpr int kBias = 127;
  static constexpr std::uint8_t kNanBits = 255;

  std::uint8_t bits_ = kNanBits;
};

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
using UInt16 = SmallInteger<std::uint16_t, 0, UINT16_MAX>;

}  // namespace opvet::kernels

#include "tensor/convert.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/vectorize.hpp"
#include "tensor/minifloat.hpp"

namespace opvet {
namespace {

// A 16-bit float with this many fraction bits. The conversions have no branch, so that their loops vectorise.
template <int kFractionBits>
struct HalfFormat {
  static constexpr int kShift = 52 - kFractionBits;
  static constexpr std::int64_t kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr std::int64_t kInfinity = (2 * kBias + 1) << kFractionBits;
  static constexpr std::int64_t kRebias = (1023 - kBias) << 52;
  static constexpr std::int64_t kLeastNormal = kRebias + (std::int64_t{1} << 52);
  static constexpr std::int64_t kDoubleInfinity = std::int64_t{0x7ff} << 52;
  // The last bit of this double is worth the format's least subnormal number.
  static constexpr std::int64_t kSubnormalAnchor = kLeastNormal + (std::int64_t{kShift} << 52);

  static double widen(std::uint16_t half) {
    const std::int64_t magnitude = half & 0x7fff;
    const double subnormal =
        std::bit_cast<double>(kSubnormalAnchor + magnitude) - std::bit_cast<double>(kSubnormalAnchor);
    std::int64_t bits = (magnitude << kShift) + kRebias;
    bits = magnitude >= kInfinity ? bits | kDoubleInfinity : bits;
    bits = magnitude < (1 << kFractionBits) ? std::bit_cast<std::int64_t>(subnormal) : bits;
    return std::bit_cast<double>(static_cast<std::uint64_t>(bits) | std::uint64_t{half & 0x8000U} << 48);
  }

  static std::uint16_t narrow(double value) {
    const auto magnitude = std::bit_cast<std::int64_t>(std::fabs(value));
    const std::int64_t subnormal =
        std::bit_cast<std::int64_t>(std::fabs(value) + std::bit_cast<double>(kSubnormalAnchor)) - kSubnormalAnchor;
    const std::int64_t to_even = (std::int64_t{1} << (kShift - 1)) - 1 + ((magnitude >> kShift) & 1);
    std::int64_t half = std::min((magnitude - kRebias + to_even) >> kShift, kInfinity);
    half = magnitude < kLeastNormal ? subnormal : half;
    half = magnitude > kDoubleInfinity ? kInfinity | (1 << (kFractionBits - 1)) : half;
    return static_cast<std::uint16_t>(half | ((std::bit_cast<std::int64_t>(value) >> 48) & 0x8000));
  }
};

using Float16 = HalfFormat<10>;
using BFloat16 = HalfFormat<7>;

template <class Integer>
Integer saturate(double value) {
  constexpr auto kLeast = static_cast<double>(std::numeric_limits<Integer>::min());
  if (value >= static_cast<double>(std::numeric_limits<Integer>::max())) return std::numeric_limits<Integer>::max();
  return std::isnan(value) ? 0 : static_cast<Integer>(std::max(value, kLeast));
}

template <class Entry, class Convert>
[[gnu::always_inline]] inline void load_each(const std::byte* entries, std::span<double> values, Convert convert) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    Entry entry;
    std::memcpy(&entry, entries + i * sizeof entry, sizeof entry);
    values[i] = static_cast<double>(convert(entry));
  }
}

template <class Convert>
[[gnu::always_inline]] inline void store_each(std::span<const double> values, std::byte* entries, Convert convert) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto entry = convert(values[i]);
    std::memcpy(entries + i * sizeof entry, &entry, sizeof entry);
  }
}

}  // namespace

OPVET_VECTORIZED void widen(DType dtype, const std::byte* entries, std::span<double> values) {
  const auto same = [](auto entry) { return entry; };
  switch (dtype) {
    case DType::float16:
      return load_each<std::uint16_t>(entries, values, [](std::uint16_t half) { return Float16::widen(half); });
    case DType::bfloat16:
      return load_each<std::uint16_t>(
          entries, values, [](std::uint16_t half) { return std::bit_cast<float>(std::uint32_t{half} << 16); });
    case DType::float32:
      return load_each<float>(entries, values, same);
    case DType::float64:
      return load_each<double>(entries, values, same);
    case DType::int32:
      return load_each<std::int32_t>(entries, values, same);
    case DType::int64:
      return load_each<std::int64_t>(entries, values, same);
    case DType::boolean:
      return load_each<std::uint8_t>(entries, values,
                                     [](std::uint8_t entry) { return std::min<std::int32_t>(entry, 1); });
    case DType::int8:
      return load_each<std::int8_t>(entries, values, same);
    case DType::uint8:
      return load_each<std::uint8_t>(entries, values, same);
    case DType::int16:
      return load_each<std::int16_t>(entries, values, same);
    case DType::uint16:
      return load_each<std::uint16_t>(entries, values, same);
    case DType::uint32:
      return load_each<std::uint32_t>(entries, values, same);
    case DType::uint64:
      return load_each<std::uint64_t>(entries, values, same);
    default:
      return load_each<std::uint8_t>(
          entries, values, [&format = Minifloat::of(dtype)](std::uint8_t code) { return format.value_of(code); });
  }
}

OPVET_VECTORIZED void narrow(std::span<const double> values, DType dtype, std::byte* entries) {
  switch (dtype) {
    case DType::float16:
      return store_each(values, entries, [](double value) { return Float16::narrow(value); });
    case DType::bfloat16:
      return store_each(values, entries, [](double value) { return BFloat16::narrow(value); });
    case DType::float32:
      return store_each(values, entries, [](double value) { return static_cast<float>(value); });
    case DType::float64:
      return store_each(values, entries, [](double value) { return value; });
    case DType::int32:
      return store_each(values, entries, saturate<std::int32_t>);
    case DType::int64:
      return store_each(values, entries, saturate<std::int64_t>);
    case DType::boolean:
      return store_each(values, entries, [](double value) { return static_cast<std::uint8_t>(value != 0); });
    case DType::int8:
      return store_each(values, entries, saturate<std::int8_t>);
    case DType::uint8:
      return store_each(values, entries, saturate<std::uint8_t>);
    case DType::int16:
      return store_each(values, entries, saturate<std::int16_t>);
    case DType::uint16:
      return store_each(values, entries, saturate<std::uint16_t>);
    case DType::uint32:
      return store_each(values, entries, saturate<std::uint32_t>);
    case DType::uint64:
      return store_each(values, entries, saturate<std::uint64_t>);
    default:
      return store_each(values, entries,
                        [&format = Minifloat::of(dtype)](double value) { return format.code_of(value); });
  }
}

double round_to(DType dtype, double value) {
  std::array<std::byte, sizeof(double)> entry{};
  narrow({&value, 1}, dtype, entry.data());
  widen(dtype, entry.data(), {&value, 1});
  return value;
}

}  // namespace opvet

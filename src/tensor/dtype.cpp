#include "tensor/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <map>
#include <string>

namespace opvet {
namespace {

static_assert(std::ranges::all_of(kDTypes, [](const DTypeTraits& row) { return &traits_of(row.dtype) == &row; }),
              "each row of the table stands at its dtype's code");

constexpr double two_to_the(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52);
}

constexpr double largest_minifloat(const DTypeTraits& traits) {
  const int fractions = 1 << traits.fraction_bits;
  int code = (fractions << traits.exponent_bits) - 1;
  if (traits.non_finite == NonFinite::largest_code) code -= 1;
  if (traits.non_finite == NonFinite::largest_exponent) code -= fractions;
  const int exponent = code / fractions - exponent_bias(traits.dtype);
  return (1 + static_cast<double>(code % fractions) / fractions) * two_to_the(exponent);
}

}  // namespace

double unit_roundoff(DType dtype) { return is_float(dtype) ? two_to_the(-traits_of(dtype).fraction_bits - 1) : 0; }

double least_normal(DType dtype) { return is_float(dtype) ? two_to_the(1 - exponent_bias(dtype)) : 0; }

double largest_finite(DType dtype) {
  const DTypeTraits& traits = traits_of(dtype);
  if (is_float(dtype)) return (2 - two_to_the(-traits.fraction_bits)) * two_to_the(exponent_bias(dtype));
  if (!is_integral(dtype)) return largest_minifloat(traits);
  if (dtype == DType::boolean) return 1;
  return two_to_the(traits.kind == DTypeKind::integer ? traits.bits - 1 : traits.bits) - 1;
}

double lowest_finite(DType dtype) {
  if (is_exponent_only(dtype)) return two_to_the(-exponent_bias(dtype));
  if (!is_integral(dtype)) return -largest_finite(dtype);
  return traits_of(dtype).kind == DTypeKind::integer ? -largest_finite(dtype) - 1 : 0;
}

std::vector<std::string_view> dtype_names() {
  std::vector<std::string_view> names(kDTypes.size());
  std::ranges::transform(kDTypes, names.begin(), [](const DTypeTraits& traits) { return traits.names[0]; });
  return names;
}

std::optional<DType> parse_dtype(std::string_view text) {
  static const auto kByName = [] {
    std::map<std::string_view, DType> by_name;
    for (const DTypeTraits& traits : kDTypes) {
      for (const std::string_view name : traits.names) by_name.emplace(name, traits.dtype);
    }
    by_name.erase("");
    return by_name;
  }();
  if (const auto found = kByName.find(text); found != kByName.end()) return found->second;
  std::string name(text);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const std::string_view prefix : {"torch.", "numpy.", "np.", "jax.numpy.", "jnp.", "paddle.", "tl."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  const auto found = kByName.find(name);
  return found == kByName.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace opvet

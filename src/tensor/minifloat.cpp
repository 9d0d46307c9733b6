#include "tensor/minifloat.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace opvet {
namespace {

std::vector<double> rising_magnitudes(DType dtype) {
  const int fractions = 1 << traits_of(dtype).fraction_bits;
  std::vector<double> values;
  for (int code = 0; values.empty() || values.back() <= largest_finite(dtype); ++code) {
    const int field = code / fractions;
    const bool is_subnormal = field == 0 && !is_exponent_only(dtype);
    const double significand = (is_subnormal ? 0 : 1) + static_cast<double>(code % fractions) / fractions;
    values.push_back(std::ldexp(significand, (is_subnormal ? 1 : field) - exponent_bias(dtype)));
  }
  return values;
}

}  // namespace

const Minifloat& Minifloat::of(DType dtype) {
  static const std::map<DType, Minifloat> kAll = [] {
    std::map<DType, Minifloat> all;
    for (const DTypeTraits& traits : kDTypes) {
      if (traits.kind == DTypeKind::minifloat) all.emplace(traits.dtype, traits.dtype);
    }
    return all;
  }();
  return kAll.at(dtype);
}

Minifloat::Minifloat(DType dtype) : dtype_(dtype), magnitudes_(rising_magnitudes(dtype)) {
  const DTypeTraits& traits = traits_of(dtype);
  const int codes = 1 << (traits.exponent_bits + traits.fraction_bits);
  sign_bit_ = is_exponent_only(dtype) ? 0 : codes;
  // A format without NaN makes it −0, as ml_dtypes does.
  const bool is_at_top =
      traits.non_finite == NonFinite::largest_code || traits.non_finite == NonFinite::largest_exponent;
  nan_code_ = is_at_top ? codes - 1 : sign_bit_;
  const int beyond = static_cast<int>(magnitudes_.size()) - 1;
  for (int entry = 0; entry < std::ssize(values_); ++entry) {
    const int code = entry % codes;
    double size = code < beyond ? magnitudes_[code] : std::numeric_limits<double>::quiet_NaN();
    if (code == beyond && traits.non_finite == NonFinite::largest_exponent)
      size = std::numeric_limits<double>::infinity();
    values_[entry] = entry >= codes && !std::isnan(size) ? -size : size;
  }
  if (traits.non_finite == NonFinite::negative_zero) values_[nan_code_] = std::numeric_limits<double>::quiet_NaN();
}

std::uint8_t Minifloat::code_of(double value) const {
  if (std::isnan(value)) return nan_code_;
  const double size = std::fabs(value);
  const auto above = std::lower_bound(magnitudes_.begin() + 1, magnitudes_.end() - 1, size);
  const double middle = (above[-1] + above[0]) / 2;
  auto code = static_cast<int>(above - magnitudes_.begin());
  // Ties go to the even fraction. Without a fraction they go up.
  if (size < middle || (size == middle && code % 2 == 1 && !is_exponent_only(dtype_))) --code;
  const NonFinite non_finite = traits_of(dtype_).non_finite;
  if (non_finite == NonFinite::none) code = std::min(code, sign_bit_ - 1);
  if (non_finite == NonFinite::negative_zero && code == 0) return 0;
  return code | (std::signbit(value) ? sign_bit_ : 0);
}

}  // namespace opvet

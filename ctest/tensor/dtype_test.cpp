#include "tensor/dtype.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "tensor/convert.hpp"

namespace opvet {
namespace {

double value_of_bits(DType dtype, std::uint64_t bits) {
  double value = 0;
  widen(dtype, reinterpret_cast<const std::byte*>(&bits), {&value, 1});
  return value;
}

TEST(DTypeTable, ReleasedCodesStay) {
  int code = 0;
  for (const char* name : {"float16", "bfloat16", "float32", "float64", "int32", "int64", "bool"}) {
    EXPECT_EQ(wire_code(parse_dtype(name).value()), code++);
  }
}

TEST(DTypeTable, EveryNameMeansItsOwnRow) {
  for (const DTypeTraits& traits : kDTypes) {
    for (const std::string_view name : traits.names) {
      EXPECT_EQ(parse_dtype(name), name.empty() ? std::nullopt : std::optional(traits.dtype)) << name;
    }
  }
}

TEST(DTypeTable, LimitsAgreeWithTheConversions) {
  for (const DTypeTraits& traits : kDTypes) {
    const DType dtype = traits.dtype;
    EXPECT_EQ(round_to(dtype, largest_finite(dtype)), largest_finite(dtype)) << name_of(dtype);
    if (!is_float(dtype)) continue;
    EXPECT_EQ(1 + traits.exponent_bits + traits.fraction_bits, traits.bits);
    EXPECT_EQ(round_to(dtype, 1 + unit_roundoff(dtype)), 1);
    EXPECT_GT(round_to(dtype, 1 + 2 * unit_roundoff(dtype)), 1);
    EXPECT_TRUE(std::isinf(round_to(dtype, largest_finite(dtype) * (1 + 2 * unit_roundoff(dtype)))));
    EXPECT_EQ(value_of_bits(dtype, std::uint64_t{1} << traits.fraction_bits), least_normal(dtype));
    EXPECT_TRUE(std::isnan(value_of_bits(dtype, traits.unwritten_bits)));
    EXPECT_TRUE(std::isnan(value_of_bits(dtype, traits.guard_bits)));
  }
}

TEST(Float8, EveryCodeRoundsToItselfAndTiesGoToTheEvenCode) {
  for (const DType dtype : {DType::float8_e4m3fn, DType::float8_e5m2}) {
    for (std::uint64_t code = 0; value_of_bits(dtype, code) < largest_finite(dtype); ++code) {
      const double low = value_of_bits(dtype, code);
      const double high = value_of_bits(dtype, code + 1);
      const double middle = (low + high) / 2;
      EXPECT_EQ(value_of_bits(dtype, code | 0x80), -low);
      EXPECT_EQ(round_to(dtype, std::nextafter(middle, 0.0)), low);
      EXPECT_EQ(round_to(dtype, middle), code % 2 == 0 ? low : high);
      EXPECT_EQ(round_to(dtype, -std::nextafter(middle, high)), -high);
    }
  }
}

TEST(Float8, OnlyE5m2HasInfinities) {
  EXPECT_EQ(largest_finite(DType::float8_e4m3fn), 448);
  EXPECT_EQ(largest_finite(DType::float8_e5m2), 57344);
  EXPECT_TRUE(std::isnan(round_to(DType::float8_e4m3fn, 1e6)));
  EXPECT_TRUE(std::isinf(round_to(DType::float8_e5m2, 1e6)));
}

}  // namespace
}  // namespace opvet

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace opvet {

// The values are the dtypes' codes on the wire and in explore's choices, so they never change.
enum class DType : std::uint8_t {
  float16 = 0,
  bfloat16 = 1,
  float32 = 2,
  float64 = 3,
  int32 = 4,
  int64 = 5,
  boolean = 6,
  int8 = 7,
  uint8 = 8,
  int16 = 9,
  float8_e4m3fn = 10,
  float8_e5m2 = 11,
  uint16 = 12,
  uint32 = 13,
  uint64 = 14,
  float8_e4m3fnuz = 15,
  float8_e5m2fnuz = 16,
  float8_e8m0fnu = 17,
  float6_e2m3fn = 18,
  float6_e3m2fn = 19,
  float4_e2m1fn = 20
};

// A minifloat has 8 bits or fewer, and holds the codes of a quantiser. Like an integer, it has no gradient and no small
// errors, so it is no float. Each code takes a byte, and has its low bits.
enum class DTypeKind : std::uint8_t { floating, minifloat, integer, unsigned_integer, boolean };

// Which codes of a float or a minifloat are not finite.
enum class NonFinite : std::uint8_t {
  largest_exponent,  // infinities and NaN, as in IEEE 754
  largest_code,      // NaN
  negative_zero,     // NaN; the bias of the exponent is then one more
  none
};

// All that opvet knows of a dtype but how to convert it (convert.cpp). Workers and reports get their lists from here.
struct DTypeTraits {
  DType dtype;
  DTypeKind kind;
  int bits;  // in memory
  int exponent_bits;
  int fraction_bits;                      // without the hidden bit
  std::array<std::string_view, 5> names;  // opvet writes the first, and reads them all
  std::string_view npy_code;              // NumPy saves bfloat16 and most minifloats as opaque bytes
  std::uint8_t dlpack_code;
  std::uint32_t plugin_bit;  // in OpvetKernel::dtypes; 0 where a plugin cannot name it
  // One entry of an output before its kernel runs. In a float it is a quiet NaN with a payload that arithmetic keeps
  // and never makes, so adding to an output without clearing it shows too.
  std::uint64_t unwritten_bits;
  // One entry of the guard bands around an input. In a float it is a signalling NaN, which any arithmetic changes.
  std::uint64_t guard_bits;
  NonFinite non_finite = NonFinite::largest_exponent;
};

// clang-format off
inline constexpr std::array<DTypeTraits, 21> kDTypes{{
    {DType::float16,  DTypeKind::floating, 16,  5, 10, {"float16", "fp16", "f16", "half"},            "f2", 2, 1, 0x7e5b, 0x7d27},
    {DType::bfloat16, DTypeKind::floating, 16,  8,  7, {"bfloat16", "bf16"},                          "V2", 4, 2, 0x7fdb, 0x7fa7},
    {DType::float32,  DTypeKind::floating, 32,  8, 23, {"float32", "fp32", "f32", "float", "single"}, "f4", 2, 4, 0x7fdb5a3c, 0x7fa7c369},
    {DType::float64,  DTypeKind::floating, 64, 11, 52, {"float64", "fp64", "f64", "double"},          "f8", 2, 8, 0x7ffb5a3c96e1d2b4, 0x7ff5c369a1874e2d},
    {DType::int32,    DTypeKind::integer,  32,  0,  0, {"int32", "i32"},                              "i4", 0, 0, 0x9bdb5a3c, 0x8fa7c369},
    {DType::int64,    DTypeKind::integer,  64,  0,  0, {"int64", "i64", "long"},                      "i8", 0, 0, 0x9bdb5a3c96e1d2b4, 0x8fa7c369a1874e2d},
    {DType::boolean,  DTypeKind::boolean,   8,  0,  0, {"bool", "boolean", "bool_"},                  "b1", 6, 0, 0xdb, 0xa7},
    {DType::int8,     DTypeKind::integer,   8,  0,  0, {"int8", "i8"},                                "i1", 0, 16, 0x9b, 0xa7},
    {DType::uint8,    DTypeKind::unsigned_integer, 8, 0, 0, {"uint8", "u8"},                          "u1", 1, 32, 0x9b, 0xa7},
    {DType::int16,    DTypeKind::integer,  16,  0,  0, {"int16", "i16", "short"},                     "i2", 0, 64, 0x9bdb, 0x8fa7},
    {DType::float8_e4m3fn, DTypeKind::minifloat, 8, 4, 3, {"float8_e4m3fn", "e4m3fn", "e4m3", "float8e4nv"}, "V1", 10, 128, 0xff, 0x7f, NonFinite::largest_code},
    {DType::float8_e5m2,   DTypeKind::minifloat, 8, 5, 2, {"float8_e5m2", "e5m2", "float8e5"},           "f1", 12, 256, 0xfd, 0x7d},
    {DType::uint16, DTypeKind::unsigned_integer, 16, 0, 0, {"uint16", "u16"}, "u2", 1, 1 << 9,  0x9bdb, 0x8fa7},
    {DType::uint32, DTypeKind::unsigned_integer, 32, 0, 0, {"uint32", "u32"}, "u4", 1, 0,       0x9bdb5a3c, 0x8fa7c369},
    {DType::uint64, DTypeKind::unsigned_integer, 64, 0, 0, {"uint64", "u64"}, "u8", 1, 0,       0x9bdb5a3c96e1d2b4, 0x8fa7c369a1874e2d},
    {DType::float8_e4m3fnuz, DTypeKind::minifloat, 8, 4, 3, {"float8_e4m3fnuz", "e4m3fnuz", "float8e4b8"},  "V1", 11, 1 << 10, 0x80, 0x80, NonFinite::negative_zero},
    {DType::float8_e5m2fnuz, DTypeKind::minifloat, 8, 5, 2, {"float8_e5m2fnuz", "e5m2fnuz", "float8e5b16"}, "V1", 13, 1 << 11, 0x80, 0x80, NonFinite::negative_zero},
    {DType::float8_e8m0fnu,  DTypeKind::minifloat, 8, 8, 0, {"float8_e8m0fnu", "e8m0fnu", "e8m0", "ue8m0"}, "V1", 14, 1 << 12, 0xff, 0xff, NonFinite::largest_code},
    {DType::float6_e2m3fn,   DTypeKind::minifloat, 8, 2, 3, {"float6_e2m3fn", "e2m3fn", "e2m3"},            "V1", 15, 1 << 13, 0x3f, 0x1f, NonFinite::none},
    {DType::float6_e3m2fn,   DTypeKind::minifloat, 8, 3, 2, {"float6_e3m2fn", "e3m2fn", "e3m2"},            "V1", 16, 1 << 14, 0x3f, 0x1f, NonFinite::none},
    {DType::float4_e2m1fn,   DTypeKind::minifloat, 8, 2, 1, {"float4_e2m1fn", "e2m1fn", "e2m1", "fp4"},     "V1", 17, 1 << 15, 0x0f, 0x07, NonFinite::none},
}};
// clang-format on

// The dtypes that ops take unless they say otherwise, and that `explore` goes through.
inline constexpr std::array kFloatDTypes{DType::float16, DType::bfloat16, DType::float32, DType::float64};

constexpr int wire_code(DType dtype) { return static_cast<int>(dtype); }
constexpr const DTypeTraits& traits_of(DType dtype) { return kDTypes[wire_code(dtype)]; }

constexpr std::string_view name_of(DType dtype) { return traits_of(dtype).names[0]; }
constexpr std::size_t size_of(DType dtype) { return traits_of(dtype).bits / 8; }
constexpr bool is_float(DType dtype) { return traits_of(dtype).kind == DTypeKind::floating; }
constexpr bool is_half(DType dtype) { return is_float(dtype) && traits_of(dtype).bits == 16; }
constexpr bool is_minifloat(DType dtype) { return traits_of(dtype).kind == DTypeKind::minifloat; }
// Only float8_e8m0fnu, which has neither a sign nor a zero.
constexpr bool is_exponent_only(DType dtype) { return is_minifloat(dtype) && traits_of(dtype).fraction_bits == 0; }
// A double does not hold all its values.
constexpr bool is_wide_integer(DType dtype) { return dtype == DType::int64 || dtype == DType::uint64; }
// An integer or a boolean.
constexpr bool is_integral(DType dtype) { return !is_float(dtype) && !is_minifloat(dtype); }
// The dtypes of quantised values. Any bits may be a result in them, so no pattern marks an entry as unwritten.
constexpr bool is_narrow_code(DType dtype) {
  return !is_float(dtype) && dtype != DType::boolean && traits_of(dtype).bits <= 16;
}

constexpr int exponent_bias(DType dtype) {
  const DTypeTraits& traits = traits_of(dtype);
  return (1 << (traits.exponent_bits - 1)) - (traits.non_finite == NonFinite::negative_zero ? 0 : 1);
}

// In the order of the table.
std::vector<std::string_view> dtype_names();
// Takes the names that people write: "fp32", "half", "torch.float32", in any letter case.
std::optional<DType> parse_dtype(std::string_view text);

// The first two are 0 for a dtype that is no float.
double unit_roundoff(DType dtype);
double least_normal(DType dtype);
double largest_finite(DType dtype);
double lowest_finite(DType dtype);

}  // namespace opvet

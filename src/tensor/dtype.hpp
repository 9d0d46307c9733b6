#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace opvet {

enum class DType : std::uint8_t { float16, bfloat16, float32, float64, int32, int64, boolean };

inline constexpr std::array kFloatDTypes{DType::float16, DType::bfloat16, DType::float32, DType::float64};
inline constexpr std::array kAllDTypes{DType::float16, DType::bfloat16, DType::float32, DType::float64,
                                       DType::int32,   DType::int64,    DType::boolean};

std::string_view name_of(DType dtype);
// Takes the names that people write: "fp32", "half", "torch.float32", in any letter case.
std::optional<DType> parse_dtype(std::string_view text);
std::size_t size_of(DType dtype);

constexpr bool is_float(DType dtype) { return dtype <= DType::float64; }
constexpr bool is_half(DType dtype) { return dtype <= DType::bfloat16; }

// The limits of a float dtype.
double unit_roundoff(DType dtype);
double least_normal(DType dtype);
double largest_finite(DType dtype);

}  // namespace opvet

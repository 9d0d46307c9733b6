#include "tensor/dtype.hpp"

#include <algorithm>
#include <cctype>
#include <limits>
#include <string>

namespace opvet {
namespace {

struct DTypeFacts {
  std::array<std::string_view, 5> names;  // the first is the one that opvet writes
  std::size_t size;
  double unit_roundoff;
  double least_normal;
  double largest_finite;
};

constexpr std::array<DTypeFacts, kAllDTypes.size()> kFacts{{
    {{"float16", "fp16", "f16", "half"}, 2, 0x1p-11, 0x1p-14, 65504},
    {{"bfloat16", "bf16"}, 2, 0x1p-8, 0x1p-126, 0x1.fep127},
    {{"float32", "fp32", "f32", "float", "single"}, 4, 0x1p-24, 0x1p-126, std::numeric_limits<float>::max()},
    {{"float64", "fp64", "f64", "double"}, 8, 0x1p-53, 0x1p-1022, std::numeric_limits<double>::max()},
    {{"int32", "i32"}, 4, 0, 0, 0x1p31 - 1},
    {{"int64", "i64", "long"}, 8, 0, 0, 0x1p63},
    {{"bool", "boolean", "bool_"}, 1, 0, 0, 1},
}};

const DTypeFacts& facts_of(DType dtype) { return kFacts.at(static_cast<std::size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return facts_of(dtype).names[0]; }
std::size_t size_of(DType dtype) { return facts_of(dtype).size; }
double unit_roundoff(DType dtype) { return facts_of(dtype).unit_roundoff; }
double least_normal(DType dtype) { return facts_of(dtype).least_normal; }
double largest_finite(DType dtype) { return facts_of(dtype).largest_finite; }

std::optional<DType> parse_dtype(std::string_view text) {
  std::string name(text);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const std::string_view prefix : {"torch.", "numpy.", "np.", "jax.numpy.", "jnp.", "paddle.", "tl."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  for (const DType dtype : kAllDTypes) {
    if (!name.empty() && std::ranges::count(facts_of(dtype).names, name) > 0) return dtype;
  }
  return std::nullopt;
}

}  // namespace opvet

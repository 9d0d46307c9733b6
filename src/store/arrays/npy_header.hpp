#pragma once

#include <span>
#include <string>

#include "store/arrays/packed_array.hpp"

namespace opvet {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::size_t kLongestNpyHeader = std::size_t{1} << 17;

// Parses the first bytes of a .npy file of version 1 to 3. Throws InputError, whose message starts with `place`.
PackedArray parse_npy_header(std::span<const std::byte> bytes, const std::string& place);

// An array of NumPy's type, as "<f4", without a shape yet. Nothing where the text is no type.
std::optional<PackedArray> array_of_npy_type(std::string_view type);

// All that comes before the little-endian, row-major entries of such a tensor.
std::string npy_header_of(const TensorType& type);

}  // namespace opvet

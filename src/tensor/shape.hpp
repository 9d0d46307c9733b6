#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opvet {

using Index = std::int64_t;
using Shape = std::vector<Index>;

inline constexpr Index kUnknown = -1;  // a dimension that shape inference does not know

bool is_known(const Shape& shape);
// The number of entries of a known shape. Throws InputError where that overflows.
Index count_of(const Shape& shape);
// In entries, for row-major order.
Shape packed_strides(const Shape& shape);
Shape unravel(Index flat, const Shape& shape);
// Equal, or a scalar and a tensor of shape [1].
bool same_shape(const Shape& a, const Shape& b);
// As "[3, 5]".
std::string to_text(const Shape& shape);

// The offset of each entry of `shape`, in row-major order, under `strides`.
std::vector<Index> offsets_of(const Shape& shape, const Shape& strides);
// The strides that read a packed tensor of shape `from` as if it were broadcast to `to`.
Shape broadcast_strides(const Shape& from, const Shape& to);

}  // namespace opvet

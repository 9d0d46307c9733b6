#pragma once

#include <array>
#include <string_view>

#include "tensor/shape.hpp"

namespace opvet {

// How a tensor lies in memory when a kernel gets it.
enum class Layout : std::uint8_t { contiguous, transposed, strided, offset, broadcast };

inline constexpr std::array<std::string_view, 5> kLayoutNames{"contiguous", "transposed", "strided", "offset",
                                                              "broadcast"};

inline std::string_view name_of(Layout layout) { return kLayoutNames.at(static_cast<std::size_t>(layout)); }

// A view into an aligned buffer, all in entries.
struct Placement {
  Shape strides;
  Index offset = 0;
  Index extent = 0;  // of the buffer
};

// transposed swaps the strides of the last two axes, strided leaves a gap after each entry, offset starts one entry
// into the buffer, and broadcast has stride 0 on the first axis.
Placement place(const Shape& shape, Layout layout);

}  // namespace opvet

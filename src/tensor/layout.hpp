#pragma once

#include <array>
#include <string_view>

#include "tensor/shape.hpp"

namespace opvet {

// How a tensor lies in memory when a kernel gets it.
enum class Layout : std::uint8_t {
  contiguous,
  transposed,  // the strides of the last two axes are swapped
  strided,     // a gap follows each entry
  offset,      // it starts one entry into the buffer
  broadcast,   // stride 0 on the first axis
  // The second half of a tensor that is twice as long on one axis, as a chunk of a fused projection is.
  sliced_last,
  sliced_axis1,
  sliced_axis2,
  sliced_axis3,
  sliced,         // of a tensor with one more entry at the start of each of the last three axes
  channels_last,  // axis 1 is the innermost
  heads_swapped,  // the two axes before the last are swapped, as in [B, H, T, D] from [B, T, H, D]
  strided_offset,
  transposed_offset,
  far_apart,  // the offsets of its last rows pass 2³¹. No spec names it, and only the Python package has the memory
  as_given,   // as an argument of the Python package's `check` has it. No spec names it, and only its worker knows it
};

inline constexpr std::array<std::string_view, 14> kLayoutNames{
    "contiguous",   "transposed",   "strided", "offset",        "broadcast",     "sliced_last",    "sliced_axis1",
    "sliced_axis2", "sliced_axis3", "sliced",  "channels_last", "heads_swapped", "strided_offset", "transposed_offset"};

inline std::string_view name_of(Layout layout) {
  if (layout == Layout::far_apart) return "far apart";
  return layout == Layout::as_given ? "as given" : kLayoutNames.at(static_cast<std::size_t>(layout));
}

// A view into an aligned buffer, all in entries.
struct Placement {
  Shape strides;
  Index offset = 0;
  Index extent = 0;  // of the buffer
};

// A layout that needs more axes than the shape has leaves the tensor packed.
Placement place(const Shape& shape, Layout layout);

// The least rank at which the layout differs from all before it.
std::size_t least_rank_of(Layout layout);

}  // namespace opvet

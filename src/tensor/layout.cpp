#include "tensor/layout.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace opvet {
namespace {

Placement packed_placement(const Shape& shape) { return {packed_strides(shape), 0, count_of(shape)}; }

// In memory, axis `from` lies further in, in the place of axis `to`.
Placement with_axis_moved(const Shape& shape, Index from, Index to) {
  if (from < 0 || to <= from || to >= std::ssize(shape)) return packed_placement(shape);
  Shape in_memory = shape;
  std::rotate(in_memory.begin() + from, in_memory.begin() + from + 1, in_memory.begin() + to + 1);
  Placement placement = packed_placement(in_memory);
  Shape& strides = placement.strides;
  std::rotate(strides.begin() + from, strides.begin() + to, strides.begin() + to + 1);
  return placement;
}

// The tensor is the end of a larger one, which has `before` more entries on each axis.
Placement as_slice(const Shape& shape, const Shape& before) {
  if (count_of(shape) == 0) return packed_placement(shape);
  Shape whole = shape;
  std::ranges::transform(shape, before, whole.begin(), std::plus());
  Placement placement = packed_placement(whole);
  placement.offset = std::inner_product(before.begin(), before.end(), placement.strides.begin(), Index{0});
  return placement;
}

Placement as_second_half(const Shape& shape, Index axis) {
  Shape before(shape.size());
  if (axis >= 0 && axis < std::ssize(shape)) before[axis] = shape[axis];
  return as_slice(shape, before);
}

Placement with_gaps(Placement placement) {
  for (Index& stride : placement.strides) stride *= 2;
  placement.extent *= 2;
  return placement;
}

// Its first axis of several entries gets the gaps. Each row takes a page of memory, so many rows stay packed.
Placement with_far_rows(const Shape& shape) {
  constexpr Index kPastInt32 = Index{1} << 31;
  constexpr Index kMostRows = 4096;
  constexpr Index kAlignment = 256;  // keeps a kernel on its fast path
  Placement placement = packed_placement(shape);
  const auto axis = std::ranges::find_if(shape, [](Index length) { return length > 1; }) - shape.begin();
  if (axis + 1 >= std::ssize(shape) || shape[axis] > kMostRows || placement.extent == 0) return placement;
  const Index row = placement.strides[axis];
  const Index stride = (std::max(kPastInt32 / (shape[axis] - 1), row) / kAlignment + 1) * kAlignment;
  std::fill_n(placement.strides.begin(), axis + 1, stride);
  placement.extent = (shape[axis] - 1) * stride + row;
  return placement;
}

Placement with_offset(Placement placement) {
  placement.offset += 1;
  placement.extent += 1;
  return placement;
}

}  // namespace

Placement place(const Shape& shape, Layout layout) {
  const Index rank = std::ssize(shape);
  switch (layout) {
    case Layout::transposed:
      return with_axis_moved(shape, rank - 2, rank - 1);
    case Layout::strided:
      return with_gaps(packed_placement(shape));
    case Layout::offset:
      return with_offset(packed_placement(shape));
    case Layout::sliced_last:
      return as_second_half(shape, rank - 1);
    case Layout::sliced_axis1:
      return as_second_half(shape, 1);
    case Layout::sliced_axis2:
      return as_second_half(shape, 2);
    case Layout::sliced_axis3:
      return as_second_half(shape, 3);
    case Layout::sliced: {
      Shape before(shape.size());
      std::fill(before.end() - std::min<Index>(rank, 3), before.end(), 1);
      return as_slice(shape, before);
    }
    case Layout::channels_last:
      return with_axis_moved(shape, 1, rank - 1);
    case Layout::heads_swapped:
      return with_axis_moved(shape, rank - 3, rank - 2);
    case Layout::strided_offset:
      return with_offset(place(shape, Layout::strided));
    case Layout::transposed_offset:
      return with_offset(place(shape, Layout::transposed));
    case Layout::far_apart:
      return with_far_rows(shape);
    default:
      break;
  }
  Placement placement = packed_placement(shape);
  if (layout == Layout::broadcast && rank >= 1 && shape[0] > 0) {
    placement.strides[0] = 0;
    placement.extent /= shape[0];
  }
  return placement;
}

std::size_t least_rank_of(Layout layout) {
  constexpr std::array<std::size_t, kLayoutNames.size()> kLeastRanks{0, 2, 1, 0, 1, 2, 3, 4, 5, 2, 4, 3, 1, 2};
  return kLeastRanks.at(static_cast<std::size_t>(layout));
}

}  // namespace opvet

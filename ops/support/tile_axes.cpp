#include "support/tile_axes.hpp"

#include "support/describe.hpp"

namespace opvet {

std::vector<ParallelAxis> all_but_axis(const Signature& signature, std::size_t /*input*/, const Shape& output) {
  std::vector<ParallelAxis> axes = leading_axes(std::ssize(output));
  axes.erase(axes.begin() + axis_index(signature.attrs.integer("axis"), std::ssize(output)));
  return axes;
}

// An axis of the view pairs with one of the base if both span the same block of entries, and the view's other axes
// either step over whole blocks or stay within one of its steps.
std::vector<ParallelAxis> axes_of_view(const Shape& base, const Shape& view, const Shape& strides, Index offset) {
  const Shape packed = packed_strides(base);
  std::vector<ParallelAxis> axes;
  for (Index axis = 0; axis < std::ssize(view); ++axis) {
    if (strides[axis] == 0) axes.push_back({kNoAxis, axis});
    const Index block = strides[axis] * view[axis];
    if (block == 0 || view[axis] == 1) continue;
    Index reach = offset % block;
    for (Index other = 0; other < std::ssize(view); ++other)
      reach += other == axis ? 0 : (view[other] - 1) * (strides[other] % block);
    for (Index own = 0; own < std::ssize(base) && reach < strides[axis]; ++own) {
      if (base[own] > 1 && base[own] * packed[own] == block) axes.push_back({own, axis});
    }
  }
  return axes;
}

Attrs view_in_tile(Attrs attrs, const Shape& base, const Shape& tile) {
  const Shape packed = packed_strides(base);
  const auto in_tile = [&](Index distance) {
    for (std::size_t axis = 0; axis < base.size(); ++axis) {
      const Index block = base[axis] * packed[axis];
      if (tile[axis] != base[axis]) distance = distance / block * (tile[axis] * packed[axis]) + distance % block;
    }
    return distance;
  };
  Shape strides = attrs.integers("strides");
  std::ranges::transform(strides, strides.begin(), in_tile);
  attrs.set("strides", strides);
  attrs.set("offset", in_tile(attrs.integer("offset")));
  return attrs;
}

}  // namespace opvet

#include "tensor/layout.hpp"

#include <utility>

namespace opvet {

Placement place(const Shape& shape, Layout layout) {
  Placement placement{packed_strides(shape), 0, count_of(shape)};
  const std::size_t rank = shape.size();
  if (layout == Layout::transposed && rank >= 2) {
    Shape swapped = shape;
    std::swap(swapped[rank - 2], swapped[rank - 1]);
    placement.strides = packed_strides(swapped);
    std::swap(placement.strides[rank - 2], placement.strides[rank - 1]);
  } else if (layout == Layout::strided) {
    for (Index& stride : placement.strides) stride *= 2;
    placement.extent *= 2;
  } else if (layout == Layout::offset) {
    placement.offset = 1;
    placement.extent += 1;
  } else if (layout == Layout::broadcast && rank >= 1 && shape[0] > 0) {
    placement.strides[0] = 0;
    placement.extent /= shape[0];
  }
  return placement;
}

}  // namespace opvet

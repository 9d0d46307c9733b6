#include "tensor/box.hpp"

#include <algorithm>

namespace opvet {
namespace {

Shape tile_of(const Shape& shape, const Shape& grain, Index most_entries) {
  Shape tile(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) tile[axis] = std::min(grain[axis], shape[axis]);
  while (count_of(tile) > most_entries) {
    Index& longest = *std::ranges::max_element(tile);
    longest = (longest + 1) / 2;
  }
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    tile[axis] = std::min(shape[axis], tile[axis] * (most_entries / count_of(tile)));
    if (tile[axis] < shape[axis]) break;
  }
  return tile;
}

}  // namespace

void for_each_box(const Shape& shape, const Shape& grain, Index most_entries,
                  const std::function<bool(const Box&)>& visit) {
  if (count_of(shape) == 0) return;
  const Shape tile = tile_of(shape, grain, std::max<Index>(most_entries, 1));
  Box box{Shape(shape.size()), tile};
  while (visit(box)) {
    std::size_t axis = shape.size();
    do {
      if (axis-- == 0) return;
      box.start[axis] = box.start[axis] + tile[axis] < shape[axis] ? box.start[axis] + tile[axis] : 0;
      box.size[axis] = std::min(tile[axis], shape[axis] - box.start[axis]);
    } while (box.start[axis] == 0);
  }
}

}  // namespace opvet

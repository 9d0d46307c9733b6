#pragma once

#include <functional>

#include "tensor/shape.hpp"

namespace opvet {

// A block of a tensor: on each axis, `size` indices from `start`.
struct Box {
  Shape start;
  Shape size;
};

inline Box whole(const Shape& shape) { return {Shape(shape.size()), shape}; }

// Tiles `shape` with boxes of at most `most_entries`, each of whole `grain`s where one fits, until `visit` returns
// false. With a grain of ones, the boxes follow each other in row-major order.
void for_each_box(const Shape& shape, const Shape& grain, Index most_entries,
                  const std::function<bool(const Box&)>& visit);

}  // namespace opvet

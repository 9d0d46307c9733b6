#include "tensor/shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"

namespace opvet {

bool is_known(const Shape& shape) { return std::ranges::count(shape, kUnknown) == 0; }

Index count_of(const Shape& shape) {
  // Zeros are passed over, so that the strides of an empty tensor fit too.
  constexpr Index kMostEntries = Index{1} << 58;
  Index count = 1;
  bool empty = false;
  for (const Index size : shape) {
    empty |= size == 0;
    if (size != 0 && (__builtin_mul_overflow(count, size, &count) || count > kMostEntries)) {
      throw InputError(fmt::format("shape {} has too many entries", to_text(shape)));
    }
  }
  return empty ? 0 : count;
}

Shape packed_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * std::max<Index>(shape[axis], 1);
  return strides;
}

Shape unravel(Index flat, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

bool same_shape(const Shape& a, const Shape& b) {
  const auto is_single = [](const Shape& shape) { return shape.empty() || shape == Shape{1}; };
  return a == b || (is_single(a) && is_single(b));
}

std::string to_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::vector<Index> offsets_of(const Shape& shape, const Shape& strides) {
  std::vector<Index> offsets(count_of(shape));
  if (offsets.empty()) return offsets;
  Index filled = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    for (Index step = 1; step < shape[axis]; ++step) {
      for (Index i = 0; i < filled; ++i) offsets[step * filled + i] = offsets[i] + step * strides[axis];
    }
    filled *= shape[axis];
  }
  return offsets;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  Shape strides(to.size(), 0);
  const Shape packed = packed_strides(from);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) strides[to.size() - from.size() + axis] = packed[axis];
  }
  return strides;
}

}  // namespace opvet

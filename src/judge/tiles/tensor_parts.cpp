#include "judge/tiles/tensor_parts.hpp"

#include <cstring>
#include <numeric>

namespace opvet {

Index flat_index(const Shape& index, const Shape& shape) {
  return std::inner_product(index.begin(), index.end(), packed_strides(shape).begin(), Index{0});
}

Index run_length(const Shape& whole, const Shape& part) {
  Index length = 1;
  for (std::size_t axis = whole.size(); axis-- > 0;) {
    length *= part[axis];
    if (part[axis] != whole[axis]) break;
  }
  return length;
}

void for_each_run(const Shape& whole, const Box& box, const std::function<void(Index, Index, Index)>& visit) {
  if (count_of(box.size) == 0) return;
  const Shape strides = packed_strides(whole);
  const Index length = run_length(whole, box.size);
  Shape outer = box.size;
  for (Index covered = 1; covered < length; outer.pop_back()) covered *= outer.back();
  const Index first = flat_index(box.start, whole);
  Index done = 0;
  for (const Index offset : offsets_of(outer, strides)) {
    visit(first + offset, done, length);
    done += length;
  }
}

Tensor part_of(const Tensor& whole, const Box& box) {
  if (box.size == whole.shape()) return whole;
  const std::size_t size = size_of(whole.dtype());
  if (count_of(box.size) > 0 && run_length(whole.shape(), box.size) == count_of(box.size)) {
    const auto owner = std::make_shared<Tensor>(whole);
    return {{whole.dtype(), box.size}, {owner, &owner->bytes()[flat_index(box.start, whole.shape()) * size]}};
  }
  Tensor part(whole.dtype(), box.size);
  for_each_run(whole.shape(), box, [&](Index in_whole, Index in_part, Index length) {
    std::memcpy(&part.bytes()[in_part * size], &whole.bytes()[in_whole * size], length * size);
  });
  return part;
}

void put_part(Tensor& whole, const Box& box, const Tensor& part) {
  const std::size_t size = size_of(whole.dtype());
  for_each_run(whole.shape(), box, [&](Index in_whole, Index in_part, Index length) {
    std::memcpy(&whole.bytes()[in_whole * size], &part.bytes()[in_part * size], length * size);
  });
}

}  // namespace opvet

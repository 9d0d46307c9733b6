#include "explore/values/cutout.hpp"

#include <numeric>

namespace opvet::explorer {

bool Cutout::fits(const Shape& shape) const {
  if (shape.size() > whole.size()) return false;
  for (std::size_t back = 1; back <= whole.size(); ++back) {
    const std::size_t axis = whole.size() - back;
    const Index length = back <= shape.size() ? shape[shape.size() - back] : 1;
    if (start[axis] < 0 || start[axis] + length > whole[axis]) return false;
  }
  return true;
}

std::vector<double> Cutout::cut(std::span<const double> values, const Shape& shape) const {
  const Shape strides = packed_strides(whole);
  const Index first = std::inner_product(start.begin(), start.end(), strides.begin(), Index{0});
  std::vector<double> kept;
  for (const Index offset : offsets_of(shape, Shape(strides.end() - std::ssize(shape), strides.end())))
    kept.push_back(values[first + offset]);
  return kept;
}

void Cutout::keep_tail(const Shape& from, const Shape& to) {
  if (from.size() != to.size() || !fits(from)) return;
  for (std::size_t axis = 0; axis < from.size(); ++axis)
    start[start.size() - from.size() + axis] += from[axis] - to[axis];
}

}  // namespace opvet::explorer

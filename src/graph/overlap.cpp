#include "graph/overlap.hpp"

#include <algorithm>

namespace opvet {

bool view_may_overlap(const Shape& shape, const Shape& strides) {
  std::vector<std::pair<Index, Index>> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) axes.emplace_back(strides[axis], shape[axis]);
  std::ranges::sort(axes);
  Index reach = 0;
  for (const auto& [stride, size] : axes) {
    if (size > 1 && stride <= reach) return true;
    reach += std::max<Index>(size - 1, 0) * stride;
  }
  return false;
}

}  // namespace opvet

#include "support/describe.hpp"

#include <algorithm>

namespace opvet {

void reject(const std::string& place, const std::string& message) { throw OpError(ErrorKind::value, place, message); }

Attribute flag_attr(std::string name) { return {std::move(name), AttrKind::flag, false}; }
Attribute integer_attr(std::string name, Index fallback) { return {std::move(name), AttrKind::integer, fallback}; }

Attribute integers_attr(std::string name, std::optional<AttrValue> fallback) {
  return {std::move(name), AttrKind::integers, std::move(fallback)};
}

Attribute reduction_attr() { return {"reduction", AttrKind::choice, std::string("mean"), {"none", "mean", "sum"}}; }

const Shape& ranked(const Signature& signature, std::size_t input, std::string_view name, Index least, Index most) {
  if (signature.rank(input) < least || signature.rank(input) > most) {
    reject("/inputs/" + std::string(name),
           fmt::format("takes {} of rank {}{}, not shape {}", name, least, least == most ? "" : " or more",
                       to_text(signature.shape(input))));
  }
  return signature.shape(input);
}

Index merged(Index a, Index b, const std::string& what) {
  if (a != b && a != kUnknown && b != kUnknown)
    reject("/inputs", fmt::format("needs equal {}, not {} and {}", what, a, b));
  return a == kUnknown ? b : a;
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Index left = a[a.size() - back];
    const Index right = b[b.size() - back];
    if (left != right && left != 1 && right != 1 && left != kUnknown && right != kUnknown) {
      reject("/inputs",
             fmt::format("cannot broadcast {} with {}: {} is neither {} nor 1", to_text(a), to_text(b), left, right));
    }
    shape[shape.size() - back] = left == 1 || (left == kUnknown && right != 1) ? right : left;
  }
  return shape;
}

void require_broadcasts_to(const Shape& shape, const Shape& full, const std::string& name) {
  const auto fits = [](Index size, Index target) {
    return size == target || size == 1 || size == kUnknown || target == kUnknown;
  };
  if (shape.size() > full.size() || !std::equal(shape.rbegin(), shape.rend(), full.rbegin(), fits)) {
    reject("/inputs/" + name,
           fmt::format("needs {} to broadcast to {}, and {} does not", name, to_text(full), to_text(shape)));
  }
}

Index axis_index(Index axis, Index rank, const std::string& attribute) {
  if (rank == 0) reject("/attrs/" + attribute, fmt::format("cannot take axis {} of a scalar", axis));
  if (axis < -rank || axis >= rank) {
    reject("/attrs/" + attribute, fmt::format("takes an axis from {} to {}, not {}", -rank, rank - 1, axis));
  }
  return axis < 0 ? axis + rank : axis;
}

Shape distinct_axes(const Shape& axes, Index rank, const std::string& attribute) {
  Shape indices;
  for (const Index axis : axes) {
    const Index index = axis_index(axis, rank, attribute);
    if (std::ranges::count(indices, index) > 0) {
      reject("/attrs/" + attribute, fmt::format("takes each axis once, and {} repeats axis {}", to_text(axes), index));
    }
    indices.push_back(index);
  }
  return indices;
}

Shape pair_attr(const Attrs& attrs, const std::string& name, Index least) {
  constexpr Index kMost = Index{1} << 30;  // so that products of two fit
  const Shape& pair = attrs.integers(name);
  if (pair.size() != 2 || std::ranges::min(pair) < least || std::ranges::max(pair) > kMost) {
    reject("/attrs/" + name, fmt::format("takes two integers from {} to {}, not {}", least, kMost, to_text(pair)));
  }
  return pair;
}

Index product_or_unknown(const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  return is_known(shape) ? count_of(shape) : kUnknown;
}

Shape joined(Shape head, const Shape& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

Shape without_last(const Shape& shape, Index count) {
  return {shape.begin(), shape.end() - std::min(count, std::ssize(shape))};
}

Shapes shape_of_first(const Signature& signature) { return {signature.shape(0)}; }

void require_within(const Tensor& values, Interval interval, const std::string& op, const std::string& name) {
  const std::vector<double> entries = values.values();
  const auto bad =
      std::ranges::find_if(entries, [&](double entry) { return entry < interval.low || entry > interval.high; });
  if (bad == entries.end()) return;
  reject("/inputs/" + name, fmt::format("{} takes {} in [{}, {}], not {} at {}", op, name, interval.low, interval.high,
                                        *bad, to_text(unravel(bad - entries.begin(), values.shape()))));
}

std::vector<ParallelAxis> shared_axes(const Shape& input, const Shape& output, Index input_tail, Index output_tail) {
  std::vector<ParallelAxis> axes;
  const Index shift = (std::ssize(output) - output_tail) - (std::ssize(input) - input_tail);
  for (Index axis = 0; axis < std::ssize(input) - input_tail; ++axis) {
    if (input[axis] == output[axis + shift]) axes.push_back({axis, axis + shift});
  }
  return axes;
}

std::vector<ParallelAxis> leading_axes(Index count) {
  std::vector<ParallelAxis> axes;
  for (Index axis = 0; axis < count; ++axis) axes.push_back({axis, axis});
  return axes;
}

AroundAxis::AroundAxis(const Shape& shape, Index axis) {
  const auto at = shape.begin() + axis_index(axis, std::ssize(shape));
  outer = count_of(Shape(shape.begin(), at));
  length = *at;
  inner = count_of(Shape(at + 1, shape.end()));
}

}  // namespace opvet

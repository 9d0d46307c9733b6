#pragma once

#include <fmt/format.h>

#include "graph/draw.hpp"
#include "graph/op.hpp"

// Pieces of signatures and shape rules. A shape rule's message follows the op's name: "takes ..., not ...".
namespace opvet {

using Shapes = std::vector<Shape>;

[[noreturn]] void reject(const std::string& place, const std::string& message);

Attribute flag_attr(std::string name);
Attribute integer_attr(std::string name, Index fallback);
Attribute integers_attr(std::string name, std::optional<AttrValue> fallback = std::nullopt);
Attribute reduction_attr();

constexpr Fill uniform(double low, double high) { return {Distribution::uniform, low, high}; }

// The shape of an input that has at least `least` axes, and at most `most`.
const Shape& ranked(const Signature& signature, std::size_t input, std::string_view name, Index least, Index most = 64);
// The dimension that both must be; kUnknown only where both are.
Index merged(Index a, Index b, const std::string& what);
Shape broadcast(const Shape& a, const Shape& b);
void require_broadcasts_to(const Shape& shape, const Shape& full, const std::string& name);
// From 0, for an axis that may count from the end.
Index axis_index(Index axis, Index rank, const std::string& attribute = "axis");
Shape distinct_axes(const Shape& axes, Index rank, const std::string& attribute);
// The attribute's two values, each at least `least`.
Shape pair_attr(const Attrs& attrs, const std::string& name, Index least);
Index product_or_unknown(const Shape& shape);

Shape joined(Shape head, const Shape& tail);
Shape without_last(const Shape& shape, Index count);
Shapes shape_of_first(const Signature& signature);

// Throws OpError where an entry of the input lies outside the interval. NaN passes.
void require_within(const Tensor& values, Interval interval, const std::string& op, const std::string& name);

// The axes that an input shares with an output, aligned at the right once `input_tail` and `output_tail` are set aside.
std::vector<ParallelAxis> shared_axes(const Shape& input, const Shape& output, Index input_tail = 0,
                                      Index output_tail = 0);
std::vector<ParallelAxis> leading_axes(Index count);

// A tensor as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, Index axis);

  // A line is the entries that differ only in their index along the axis.
  Index lines() const { return outer * inner; }
  Index offset(Index line, Index index) const { return (line / inner * length + index) * inner + line % inner; }

  Index outer;
  Index length;
  Index inner;
};

}  // namespace opvet

#pragma once

#include <span>

#include "graph/op.hpp"

// Interval arithmetic on the nodes of a graph that is lowered to oracles.
namespace opvet {

// Some entries lie within it. By default they may be anything, NaN too.
struct ValueRange {
  bool is_zero() const { return low == 0 && high == 0; }
  bool is_finite() const { return low > -kInfinity && high < kInfinity; }

  double low = kNaN;
  double high = kNaN;
};

ValueRange range_of(const Tensor& tensor);

// That of the node's first output. `ranges` is by value.
ValueRange range_after(const Graph& lowered, const Node& node, std::span<const ValueRange> ranges);

}  // namespace opvet

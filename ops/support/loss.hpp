#pragma once

#include "graph/op.hpp"

namespace opvet {

inline constexpr Interval kProbability{0, 1};

// Completes a loss with one term for each entry of x: its inputs are x, label, and perhaps a weight that broadcasts.
Op entrywise_loss(Op op);

}  // namespace opvet

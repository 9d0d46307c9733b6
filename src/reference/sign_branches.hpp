#pragma once

#include "graph/graph.hpp"

namespace opvet {

// Whether what a trace assumes changes with the signs of a decomposition's vectors. The trace then shows only one
// branch, and would let a kernel take any signs where the reference fixes them. Throws OpError.
bool branches_on_signs(const Graph& assumptions, const Tensors& inputs);

}  // namespace opvet

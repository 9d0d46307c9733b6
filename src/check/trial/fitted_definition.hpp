#pragma once

#include "graph/graph.hpp"

namespace opvet {

// With a constant for each prim.free_angle, prim.free_order and prim.free_unitary: the one that brings the definition
// nearest to a kernel's results.
Graph fitted_to_results(Graph definition, const Tensors& inputs, const Tensors& results);

}  // namespace opvet

#pragma once

#include "graph/graph.hpp"

namespace opvet {

// With a constant for each prim.free_angle: the angles that bring the definition nearest to a kernel's results.
Graph with_phases_behind_results(Graph definition, const Tensors& inputs, const Tensors& results);

}  // namespace opvet

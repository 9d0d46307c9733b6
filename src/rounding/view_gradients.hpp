#pragma once

#include "graph/var.hpp"

// The gradient of a view has the size of the whole tensor, so that of a loop over views would be quadratic in its
// length.
namespace opvet {

// The terms of one gradient. Those of equal views at equal distances become one, which has the same sum.
Vars with_joined_views(const Vars& terms);

// The entries of the terms that the graph's views then add to its gradient.
double entries_of_view_gradients(const Graph& graph);

}  // namespace opvet

#pragma once

#include "graph/graph.hpp"

namespace opvet {

// Whether two graphs have the same nodes, inputs and results, of the same types. Names do not count.
bool is_same_function(const Graph& a, const Graph& b);

// By value: the first one that the same steps make from the same inputs.
ValueIds first_twins(const Graph& graph);

}  // namespace opvet

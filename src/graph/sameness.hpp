#pragma once

#include "graph/graph.hpp"

namespace opvet {

// Whether two graphs have the same nodes, inputs and results, of the same types. Names do not count.
bool is_same_function(const Graph& a, const Graph& b);

}  // namespace opvet

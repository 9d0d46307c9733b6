#pragma once

#include "graph/graph.hpp"

namespace opvet {

// Whether two graphs have the same nodes, inputs and results, of the same types. Names do not count.
bool is_same_function(const Graph& a, const Graph& b);

// By value: the first one that the same steps make from the same inputs. A cast to a wider dtype is no step, and
// neither is a factor or divisor of 1.
ValueIds first_twins(const Graph& graph);

}  // namespace opvet

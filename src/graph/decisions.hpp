#pragma once

#include <map>

#include "graph/graph.hpp"

namespace opvet {

// Whether a node compares, ranks or rounds to a code, so that rounding errors may flip its outcome.
bool has_decisions(const Graph& graph);

// The decisions that a kernel's results show, by value: float64, with NaN for an entry that no result shows.
std::map<ValueId, Tensor> decisions_in(const Graph& graph, const Tensors& results);

}  // namespace opvet

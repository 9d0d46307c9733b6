#pragma once

#include "graph/graph.hpp"

namespace opvet {

// The graph that the oracle runs: derivative rules in the graph's own dtypes, and formulas, down to ops that have an
// oracle. This is the one pass that says where between two ops a right kernel may round.
// With `is_fused`, the graph stands for one kernel with one backward, as a definition and a trace do.
Graph lower_to_oracles(const Graph& graph, bool is_fused = false);

}  // namespace opvet

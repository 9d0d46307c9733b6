#pragma once

#include "rounding/rounding_model.hpp"

namespace opvet {

// The graph that the oracle runs: derivative rules in the graph's own dtypes, and formulas, down to ops that have an
// oracle. This is the one pass that says where between two ops a right kernel may round.
Graph lower_to_oracles(Graph graph, const RoundingModel& model);

}  // namespace opvet

#pragma once

#include <map>

#include "graph/decision_kin.hpp"
#include "graph/graph.hpp"

namespace opvet {

// Whether a node compares, ranks or rounds to a code, so that rounding errors may flip its outcome.
bool has_decisions(const Graph& graph);

// By the last output of each decision.
std::map<ValueId, DecisionKin> kin_of_decisions(const Graph& graph);

// By value: whether sums carry its error, among many others, to a further decision. So they do for the codes of a
// quantised layer. A value that picks entries does not count, since its error is no noise.
std::vector<bool> values_summed_into_decisions(const Graph& graph);

// The decisions that a kernel's results show, by value: float64, with NaN for an entry that no result shows.
std::map<ValueId, Tensor> decisions_in(const Graph& graph, const Tensors& results);

}  // namespace opvet

#pragma once

#include "graph/graph.hpp"

namespace opvet {

// By input: whether its entries reach the scores of a softmax one by one, so that a −∞ among them is a mask.
std::vector<bool> inputs_that_mask(const Graph& graph);

}  // namespace opvet

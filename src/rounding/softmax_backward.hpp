#pragma once

#include "graph/reverse.hpp"
#include "rounding/narrow_products.hpp"

namespace opvet {

// Adds to `rules` the errors of the ways in which fused kernels write the backward of a softmax. They compute its
// weights again from a stored logsumexp, and they take a row's Σ weight · cotangent from the stored result of the
// weighted sum. Both arguments must outlive the rules.
ReverseRules with_rewritten_softmax(Graph& graph, ReverseRules rules, const std::vector<WeightedSum>& sums,
                                    const NarrowProducts& products);

}  // namespace opvet

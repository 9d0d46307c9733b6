#pragma once

#include <functional>

#include "graph/reverse.hpp"
#include "graph/rewrite.hpp"

// Turns gradient and tangent steps into nodes that a device can run. Inputs and results keep their order and types, and
// the outputs of the nodes that stay keep their ids.
namespace opvet {

// The ops' derivative rules, in the graph's own dtypes.
ReverseRules rules_as_written(Graph& graph);
Graph without_gradient_steps(const Graph& source, const std::function<ReverseRules(Graph&)>& rules_for);
// Replaces the chosen ops by their formulas, and the chosen ops within those.
Replace expand_formulas(const std::function<bool(const Op&)>& is_chosen);

// For built-in devices: derivative rules, widened to float64. The result holds only constants and ops
// that have a kernel: the catalogue's, and the internal ones without a formula.
Graph lower_to_rules(const Graph& graph);

// For a user's kernels: op_grad and accumulate nodes. Nothing where a gradient is differentiated again.
std::optional<Graph> lower_to_grad_kernels(const Graph& graph);

// For a user's kernels: op_jvp nodes in place of a tangent node.
Graph lower_to_jvp_kernels(const Graph& graph);

// These two let a graph that is lowered to oracles be cut into tiles.
// Constant offsets that stay within their own row, as the labels of a loss do, count from the start of that row.
// `constant_value` gives nothing for a value that is no constant.
Graph with_offsets_in_rows(const Graph& lowered, const std::function<Tensor(ValueId)>& constant_value);
// A sum of at least so many terms becomes sums of rows and their total. Their errors lack only the one-sided part that
// alike terms give.
Graph with_sums_in_two_steps(const Graph& lowered, Index least_terms);

}  // namespace opvet

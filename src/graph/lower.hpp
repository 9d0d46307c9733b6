#pragma once

#include "graph/graph.hpp"

// Turns gradient steps into nodes that a device can run. Inputs and results keep their order and types.
namespace opvet {

// For built-in devices: derivative rules, with half types widened to float32. The result holds only constants and ops
// that have a kernel: the catalogue's, and the internal ones without a formula.
Graph lower_to_rules(const Graph& graph);

// For a user's kernels: op_grad and accumulate nodes. Nothing where a gradient is differentiated again.
std::optional<Graph> lower_to_grad_kernels(const Graph& graph);

}  // namespace opvet

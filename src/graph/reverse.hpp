#pragma once

#include <functional>

#include "graph/var.hpp"

namespace opvet {

// Which values depend on `sources` through inputs that have a gradient, by value id. No integer does.
std::vector<bool> depends_on(const Graph& graph, const ValueIds& sources, std::size_t first_node = 0);

// One way to differentiate a node, and to add gradients up.
struct ReverseRules {
  // One gradient for each input of the node, or absent. `cotangents` has one for each output, or absent.
  std::function<Vars(const Node& node, const Vars& cotangents)> pull_back;
  // The sum of `terms`, of which there may be none, with the type of `like`.
  std::function<Var(Var like, const Vars& terms)> add_up;
};

// Reverse-mode differentiation over the graph's nodes from `first_node` on: the gradient for each of `wrt`.
Vars reverse(Graph& graph, const GradientStep& step, const ReverseRules& rules, std::size_t first_node = 0);

Vars vars_of(Graph& graph, const ValueIds& ids);

}  // namespace opvet

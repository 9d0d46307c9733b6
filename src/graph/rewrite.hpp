#pragma once

#include <functional>

#include "graph/graph.hpp"
#include "graph/var.hpp"

namespace opvet {

// Adds a node's replacement to the graph, and gives the values that stand for its outputs.
using Replace = std::function<Vars(Graph& graph, const Node& node)>;

Vars keep(Graph& graph, const Node& node);

// Replaces each node in turn. With `pass_on`, later nodes read what it makes of a node's output; results do not.
Graph rewritten(const Graph& source, const Replace& replace,
                const std::function<Var(const Node&, Var)>& pass_on = nullptr);

}  // namespace opvet

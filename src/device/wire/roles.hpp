#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace opvet {

// A node as its kernel's author knows it: the names for messages, and for declaring inputs as overwritten.
struct Roles {
  std::string kernel;  // "OP", "OP_grad" or "OP_jvp"; empty for a node that calls none
  bool in_catalogue = false;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

Roles roles_of(const Graph& graph, const Node& node);

// The kernel that an op, op_grad or op_jvp node calls.
std::string kernel_name(const Node& node);

// For each value, the place of the last node that reads it: past all nodes for a result, and -1 where nothing does.
std::vector<Index> last_uses(const Graph& graph);

}  // namespace opvet

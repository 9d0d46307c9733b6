#include "device/wire/roles.hpp"

#include "graph/op.hpp"

namespace opvet {

Roles roles_of(const Graph& graph, const Node& node) {
  if (node.kind != NodeKind::op && node.kind != NodeKind::op_grad) return {};
  const bool backward = node.kind == NodeKind::op_grad;
  const Op* op = find_op(node.op);
  const std::size_t operands = backward ? node.outputs.size() : node.inputs.size();
  const std::size_t results = backward ? (node.inputs.size() - operands) / 2 : node.outputs.size();

  Roles roles{.kernel = kernel_name(node), .in_catalogue = op != nullptr};
  for (std::size_t i = 0; i < operands; ++i) {
    const ValueId value = node.inputs[i];
    roles.inputs.push_back(op != nullptr ? op->operand(i).name : value == kAbsent ? "" : graph.name_of(value));
  }
  for (std::size_t i = 0; i < results; ++i) {
    const ValueId value = backward ? node.inputs[operands + i] : node.outputs[i];
    roles.outputs.push_back(op != nullptr ? op->outputs.at(i) : graph.name_of(value));
  }
  if (!backward) return roles;

  roles.inputs.insert(roles.inputs.end(), roles.outputs.begin(), roles.outputs.end());
  for (const std::string& output : roles.outputs) roles.inputs.push_back("d_" + output);
  roles.outputs.clear();
  for (std::size_t i = 0; i < operands; ++i) roles.outputs.push_back("d_" + roles.inputs[i]);
  return roles;
}

std::string kernel_name(const Node& node) { return node.kind == NodeKind::op_grad ? node.op + "_grad" : node.op; }

std::vector<Index> last_uses(const Graph& graph) {
  std::vector<Index> uses(graph.values.size(), -1);
  for (Index place = 0; place < std::ssize(graph.nodes); ++place) {
    for (const ValueId value : graph.nodes[place].inputs) {
      if (value != kAbsent) uses[value] = place;
    }
  }
  for (const ValueId value : graph.results) uses[value] = std::ssize(graph.nodes);
  return uses;
}

}  // namespace opvet

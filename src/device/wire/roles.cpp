#include "device/wire/roles.hpp"

#include <utility>

#include "graph/op.hpp"

namespace opvet {

Roles roles_of(const Graph& graph, const Node& node) {
  if (node.kind != NodeKind::op && node.kind != NodeKind::op_grad && node.kind != NodeKind::op_jvp) return {};
  const bool backward = node.kind == NodeKind::op_grad;
  const Op* op = find_op(node.op);
  // A derivative's kernel gets the op's inputs and outputs, and a further tensor for each of the one or the other.
  const std::size_t doubled = (node.inputs.size() - node.outputs.size()) / 2;
  const std::size_t operands = node.kind == NodeKind::op ? node.inputs.size()
                               : backward                ? node.outputs.size()
                                                         : doubled;
  const std::size_t results = backward ? doubled : node.outputs.size();

  Roles roles{.kernel = kernel_name(node), .in_catalogue = op != nullptr};
  for (std::size_t i = 0; i < operands; ++i) {
    const ValueId value = node.inputs[i];
    roles.inputs.push_back(op != nullptr ? op->operand(i).name : value == kAbsent ? "" : graph.name_of(value));
  }
  for (std::size_t i = 0; i < results; ++i) {
    const ValueId value = node.kind == NodeKind::op ? node.outputs[i] : node.inputs[operands + i];
    roles.outputs.push_back(op != nullptr ? op->outputs.at(i) : graph.name_of(value));
  }
  if (node.kind == NodeKind::op) return roles;

  const std::vector<std::string> inputs = roles.inputs;
  const std::vector<std::string> outputs = std::exchange(roles.outputs, {});
  roles.inputs.insert(roles.inputs.end(), outputs.begin(), outputs.end());
  for (const std::string& name : backward ? outputs : inputs) roles.inputs.push_back("d_" + name);
  for (const std::string& name : backward ? inputs : outputs) roles.outputs.push_back("d_" + name);
  return roles;
}

std::string kernel_name(const Node& node) {
  return node.op + (node.kind == NodeKind::op_grad ? "_grad" : node.kind == NodeKind::op_jvp ? "_jvp" : "");
}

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

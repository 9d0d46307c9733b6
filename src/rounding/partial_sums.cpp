#include "rounding/partial_sums.hpp"

#include "graph/op.hpp"

namespace opvet {
namespace {

// A value that is broadcast is a statistic of its row, as the mean of a norm is.
bool is_linear_in(const Graph& graph, const Node& node, std::size_t input) {
  const Op& op = *op_of(node);
  const bool may_broadcast = op.is_entrywise || node.op == "_broadcast_to" || node.op == "prim.strided";
  if (may_broadcast &&
      count_of(graph.type_of(node.inputs[input]).shape) < count_of(graph.type_of(node.outputs[0]).shape))
    return false;
  return op.exact || op.is_sum || node.op == "add" || node.op == "sub" || node.op == "mul" ||
         (node.op == "div" && input == 0);
}

}  // namespace

void note_half_parts(Graph& lowered, const RoundingModel& model) {
  // By value: the type of a half result that depends on it in any way, and of one that is linear in it.
  std::vector<std::optional<DType>> reached(lowered.values.size());
  for (const ValueId result : lowered.results) {
    if (is_half(lowered.type_of(result).dtype)) reached[result] = lowered.type_of(result).dtype;
  }
  std::vector<std::optional<DType>> reached_linearly = reached;
  for (std::size_t place = lowered.nodes.size(); place-- > 0;) {
    Node& node = lowered.nodes[place];
    if (op_of(node) == nullptr) continue;
    const ValueId output = node.outputs[0];
    const DType dtype = lowered.type_of(output).dtype;
    const bool is_product = op_of(node)->factors > 0;
    // A node with a promise of its own is a kernel of its own, and has its own result.
    const bool is_own_result = output == node.lineage.origin && model.by_node.contains(output);
    if (op_of(node)->is_sum && !node.lineage.parts)
      node.lineage.parts =
          is_half(dtype) && (is_product || is_own_result) ? dtype : (is_product ? reached : reached_linearly)[output];
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kAbsent) continue;
      if (reached[output]) reached[node.inputs[i]] = reached[output];
      if (reached_linearly[output] && is_linear_in(lowered, node, i))
        reached_linearly[node.inputs[i]] = reached_linearly[output];
    }
  }
}

}  // namespace opvet

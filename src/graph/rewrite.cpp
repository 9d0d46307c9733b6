#include "graph/rewrite.hpp"

#include <numeric>

namespace opvet {

Vars keep(Graph& graph, const Node& node) {
  graph.nodes.push_back(node);
  return vars_of(graph, node.outputs);
}

Graph rewritten(const Graph& source, const Replace& replace, const std::function<Var(const Node&, Var)>& pass_on) {
  Graph graph{.values = source.values,
              .inputs = source.inputs,
              .stated_dtype = source.stated_dtype,
              .in_place = source.in_place,
              .may_overwrite_in_backward = source.may_overwrite_in_backward};
  ValueIds as_result(source.values.size());
  std::iota(as_result.begin(), as_result.end(), 0);
  ValueIds as_operand = as_result;
  graph.nodes.reserve(source.nodes.size());
  Node node;  // it keeps its memory
  for (const Node& given : source.nodes) {
    node = given;
    for (ValueId& input : node.inputs) input = input == kAbsent ? kAbsent : as_operand[input];
    const std::size_t first = graph.nodes.size();
    const Vars outputs = replace(graph, node);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      as_result[node.outputs[i]] = outputs[i].id();
      as_operand[node.outputs[i]] = (pass_on ? pass_on(node, outputs[i]) : outputs[i]).id();
    }
    pass_on_lineage(graph, first, node.lineage);
  }
  for (const ValueId result : source.results) graph.results.push_back(as_result[result]);
  return pruned(std::move(graph));
}

}  // namespace opvet

#include "graph/reverse.hpp"

#include <algorithm>

namespace opvet {
namespace {

bool carries_gradient(const Node& node, std::size_t input, const std::vector<bool>& active) {
  const Op* op = op_of(node);
  return node.inputs[input] != kAbsent && active[node.inputs[input]] &&
         (op == nullptr || op->operand(input).differentiable);
}

bool may_be_float(const Value& value) { return !value.type || is_float(value.type->dtype); }

}  // namespace

Vars vars_of(Graph& graph, const ValueIds& ids) {
  Vars vars;
  for (const ValueId id : ids) vars.emplace_back(graph, id);
  return vars;
}

std::vector<bool> depends_on(const Graph& graph, const ValueIds& sources, std::size_t first_node) {
  std::vector<bool> active(graph.values.size());
  for (const ValueId source : sources) active[source] = true;
  for (const Node& node : std::span(graph.nodes).subspan(first_node)) {
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      if (!carries_gradient(node, input, active)) continue;
      for (const ValueId output : node.outputs) {
        if (output != kAbsent && may_be_float(graph.values[output])) active[output] = true;
      }
    }
  }
  return active;
}

Vars reverse(Graph& graph, const GradientStep& step, const ReverseRules& rules, std::size_t first_node) {
  const std::vector<bool> active = depends_on(graph, step.wrt, first_node);
  std::vector<Vars> terms(graph.values.size());
  for (std::size_t i = 0; i < step.of.size(); ++i) terms[step.of[i]].emplace_back(graph, step.cotangents[i]);
  const auto total = [&](ValueId value) {
    return terms[value].size() == 1 ? terms[value][0] : rules.add_up(Var(graph, value), terms[value]);
  };

  for (std::size_t place = graph.nodes.size(); place-- > first_node;) {
    const auto has_cotangent = [&](ValueId value) {
      return value != kAbsent && active[value] && !terms[value].empty();
    };
    if (std::ranges::none_of(graph.nodes[place].outputs, has_cotangent)) continue;
    const Node node = graph.nodes[place];  // a copy, since rules add nodes
    Vars cotangents;
    for (const ValueId output : node.outputs) cotangents.push_back(has_cotangent(output) ? total(output) : Var());
    const std::size_t first = graph.nodes.size();
    const Vars gradients = rules.pull_back(node, cotangents);
    pass_on_lineage(graph, first, node.lineage);
    for (std::size_t input = 0; input < gradients.size(); ++input) {
      if (gradients[input] && carries_gradient(node, input, active))
        terms[node.inputs[input]].push_back(gradients[input]);
    }
  }

  Vars gradients(step.wrt.size());
  std::ranges::transform(step.wrt, gradients.begin(), total);
  return gradients;
}

}  // namespace opvet

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "check/checks.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

// One node as a case of its own, with the same kinds of check.
Case case_of_node(const Case& whole, const Node& node, int order) {
  Case part{.name = whole.name, .op = node.op, .dtype = whole.dtype, .rounding = whole.rounding};
  part.rounding.precision = whole.rounding.precision_of(node.outputs[0]);
  part.rounding.by_node.clear();
  ValueIds operands;
  for (const ValueId input : node.inputs) {
    operands.push_back(input == kAbsent ? kAbsent
                                        : part.graph.add_input(whole.graph.name_of(input), whole.graph.type_of(input)));
  }
  part.graph.results = part.graph.add_op(*op_of(node), operands, node.attrs);
  part.checks.output.emplace();
  if (order >= 1) part.checks.grad = {.method = Method::probe};
  if (order == 1 && whole.checks.jvp) part.checks.jvp.emplace();
  if (order >= 2) part.checks.hessian = {.weighted = true};
  if (order >= 3) part.checks.third_order.emplace();
  return part;
}

}  // namespace

std::string first_wrong_node(Trial& trial, int order) {
  if (trial.setting.tested.recording != nullptr) return {};
  Graph graph = trial.spec.graph;
  graph.results.resize(graph.values.size());
  std::iota(graph.results.begin(), graph.results.end(), 0);
  Tensors values;
  try {
    values = evaluate_exactly(graph, trial.inputs());
  } catch (const OpError&) {
    return {};
  }
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) values[graph.inputs[i]] = trial.inputs()[i];

  for (const Node& node : pruned(trial.spec.graph).nodes) {
    if (node.kind == NodeKind::constant) continue;
    Tensors inputs;
    for (const ValueId input : node.inputs) {
      if (input != kAbsent) inputs.push_back(values[input]);
    }
    const Case part = case_of_node(trial.spec, node, order);
    Trial alone(part, std::move(inputs), {.tested = trial.setting.tested, .seed = trial.setting.seed});
    if (std::ranges::any_of(run_checks(alone), [](const CheckResult& verdict) { return is_failure(verdict.status); })) {
      return fmt::format("{} = {}", fmt::join(graph.names_of(node.outputs), ", "), node.op);
    }
  }
  return {};
}

}  // namespace opvet

#include "rounding/allowances.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "graph/lower.hpp"

namespace opvet {
namespace {

// The half types that a value has come through.
struct HalfOrigin {
  std::optional<DType> of_input;
  std::optional<DType> of_any_value;
};

std::vector<HalfOrigin> half_origins(const Graph& graph) {
  std::vector<HalfOrigin> origins(graph.values.size());
  for (const ValueId input : graph.inputs) {
    if (const DType dtype = graph.type_of(input).dtype; is_half(dtype)) origins[input] = {dtype, dtype};
  }
  for (const Node& node : graph.nodes) {
    HalfOrigin first;
    for (const ValueId input : node.inputs) {
      if (input != kAbsent && !first.of_input) first.of_input = origins[input].of_input;
      if (input != kAbsent && !first.of_any_value) first.of_any_value = origins[input].of_any_value;
    }
    for (const ValueId output : node.outputs) {
      const DType dtype = graph.type_of(output).dtype;
      if (!is_integral(dtype)) origins[output] = {first.of_input, is_half(dtype) ? dtype : first.of_any_value};
    }
  }
  return origins;
}

// Tensor cores take a half type, so a kernel may round to that of its inputs even where the formula has widened them.
// Flash attention does so with its probabilities, and in its backward with the gradient of its scores.
std::optional<DType> half_type_of_product(const HalfOrigin& x, const HalfOrigin& y) {
  if (x.of_input || y.of_input) return x.of_input ? x.of_input : y.of_input;
  return y.of_any_value ? x.of_any_value : std::nullopt;
}

Var product_of_half_operands(Graph& graph, Node node, DType half) {
  const std::string to(name_of(half));
  for (ValueId& operand : std::span(node.inputs).first(2))
    operand = emit("prim.may_round", {Var(graph, operand)}, {{"to", to}}).id();
  return emit("prim.may_round", keep(graph, node), {{"to", to}, {"gradient", true}});
}

// The widened products whose operands a kernel may round, by their results, each with the half type.
std::map<ValueId, DType> half_types_of_products(const Graph& graph) {
  const std::vector<HalfOrigin> origins = half_origins(graph);
  std::map<ValueId, DType> halves;
  for (const Node& node : graph.nodes) {
    if (node.op == "prim.may_round" && node.attrs.flag("gradient")) halves.erase(node.inputs[0]);  // it is stated
    const Op* op = op_of(node);
    if (op == nullptr || !op->is_product || is_half(graph.type_of(node.inputs[0]).dtype)) continue;
    if (const std::optional<DType> half = half_type_of_product(origins[node.inputs[0]], origins[node.inputs[1]]))
      halves[node.outputs[0]] = *half;
  }
  return halves;
}

// A graph that states one of these allowances, as a stored trace may, does not get it twice.
Graph with_steps_of_fused_kernels(const Graph& source) {
  const std::map<ValueId, DType> halves = half_types_of_products(source);
  const bool states_shifts = std::ranges::count(source.nodes, "prim.may_shift", &Node::op) > 0;
  return rewritten(source, [&](Graph& graph, Node node) {
    const Op* op = op_of(node);
    if (op != nullptr && op->ignores_shift && !states_shifts) {
      node.inputs[0] =
          emit("prim.may_shift", {Var(graph, node.inputs[0])}, {{"axis", node.attrs.integer("axis")}}).id();
    }
    const auto half = halves.find(node.outputs[0]);
    return half == halves.end() ? keep(graph, node) : Vars{product_of_half_operands(graph, node, half->second)};
  });
}

// A loop over slices gives a term for each, and in any one entry nearly all of them are zeros, which round nothing.
Var add_in_one_step(Var like, const Vars& terms) {
  return terms.empty() ? filled(like, like.shape(), 0) : emit("_prim.accumulate", terms);
}

// As written, and notes each sum that a rule makes only for its own arithmetic.
ReverseRules rules_noting_sums(Graph& graph, std::set<ValueId>& inner_sums) {
  ReverseRules rules = rules_as_written(graph);
  rules.pull_back = [&graph, &inner_sums, apply = rules.pull_back](const Node& node, const Vars& cotangents) {
    const std::size_t first = graph.nodes.size();
    Vars gradients = apply(node, cotangents);
    const std::span steps = std::span(graph.nodes).subspan(first);
    for (const Node& sum : steps) {
      const auto computes_with_it = [&](const Node& step) {
        return op_of(step) != nullptr && !op_of(step)->exact && std::ranges::count(step.inputs, sum.outputs[0]) > 0;
      };
      if (sum.op == "sum" && std::ranges::any_of(steps, computes_with_it)) inner_sums.insert(sum.outputs[0]);
    }
    return gradients;
  };
  return rules;
}

// A kernel may round a constant such as 0.1 to its dtype, or keep it wider. The constants of rules and formulas are
// added after this, and stay exact.
Graph with_stored_constants(const Graph& source) {
  return rewritten(source, keep, [](const Node& node, Var output) {
    const bool is_rounded = node.kind == NodeKind::constant &&
                            !node.constant.cast(output.dtype()).cast(node.constant.dtype()).same_bits(node.constant);
    return is_rounded ? emit("_stored", {output}) : output;
  });
}

// The wider values from which differentiated results are cast to a half type, each with that type.
std::map<ValueId, DType> values_behind_half_results(const Graph& graph) {
  std::map<ValueId, DType> behind;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->kind == NodeKind::gradient || node->kind == NodeKind::tangent) {
      const ValueIds of = node->kind == NodeKind::gradient ? GradientStep(*node).of
                                                           : ValueIds(node->inputs.begin(), node->inputs.end() - 2);
      for (const ValueId result : of) {
        if (is_half(graph.type_of(result).dtype)) behind[result] = graph.type_of(result).dtype;
      }
    }
    const auto found = behind.find(node->outputs[0]);
    if (found == behind.end() || op_of(*node) == nullptr || !op_of(*node)->sources) continue;
    behind[node->inputs[0]] = found->second;
    behind.erase(found);
  }
  return behind;
}

}  // namespace

Graph lower_to_oracles(const Graph& formula, bool is_fused) {
  if (formula.is_lowered_to_oracles) return formula;
  const Graph graph = is_fused ? with_steps_of_fused_kernels(formula) : formula;
  std::set<ValueId> inner_sums;
  const auto rules = [&](Graph& target) {
    ReverseRules noting = rules_noting_sums(target, inner_sums);
    if (is_fused) noting.add_up = add_in_one_step;
    return noting;
  };
  const auto read_back = is_fused ? values_behind_half_results(graph) : std::map<ValueId, DType>();
  const auto mark_stored = [&](const Node& node, Var output) {
    const Op* op = op_of(node);
    const auto stored = read_back.find(node.outputs[0]);
    if (op != nullptr && stored != read_back.end() && is_float(output.dtype()) && !is_half(output.dtype()))
      return emit("prim.may_round", {output}, {{"to", std::string(name_of(stored->second))}});
    if (op == nullptr || op->exact || !is_half(output.dtype())) return output;
    return emit("_stored", {output}, {{"if_it_fits", inner_sums.contains(node.outputs[0])}});
  };
  const bool has_constants = std::ranges::count(graph.nodes, NodeKind::constant, &Node::kind) > 0;
  return rewritten(has_constants ? without_gradient_steps(with_stored_constants(graph), rules)
                                 : without_gradient_steps(graph, rules),
                   expand_formulas([](const Op& op) { return op.oracle.in_double == nullptr; }), mark_stored);
}

}  // namespace opvet

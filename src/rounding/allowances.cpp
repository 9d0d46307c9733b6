#include "rounding/allowances.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "graph/lower.hpp"
#include "rounding/partial_sums.hpp"
#include "rounding/softmax_backward.hpp"
#include "rounding/view_gradients.hpp"

namespace opvet {
namespace {

// A graph that states this allowance, as a stored trace may, does not get it twice.
Graph with_shifts(Graph source) {
  if (std::ranges::count(source.nodes, "prim.may_shift", &Node::op) > 0) return source;
  const auto ignores_shift = [](const Node& node) { return op_of(node) != nullptr && op_of(node)->ignores_shift; };
  if (std::ranges::none_of(source.nodes, ignores_shift)) return pruned(std::move(source));
  return rewritten(source, [&](Graph& graph, Node node) {
    if (ignores_shift(node)) {
      node.inputs[0] =
          emit("prim.may_shift", {Var(graph, node.inputs[0])}, {{"axis", node.attrs.integer("axis")}}).id();
    }
    return keep(graph, node);
  });
}

// A node that works in a half type of its own may round what it gets, as a whole case may its inputs.
Graph with_operands_of_half_nodes(const Graph& source, const RoundingModel& model) {
  return rewritten(source, [&](Graph& graph, Node node) {
    const std::optional<DType> half = half_type_of(model.precision_of(node.lineage.origin).compute);
    for (ValueId& operand : node.inputs) {
      if (half && model.by_node.contains(node.lineage.origin) && operand != kAbsent &&
          is_float(graph.type_of(operand).dtype))
        operand = may_round(Var(graph, operand), *half).id();
    }
    return keep(graph, node);
  });
}

// A loop over slices gives a term for each, and in any one entry nearly all of them are zeros, which round nothing.
Var add_in_one_step(Var like, const Vars& terms) {
  return terms.empty() ? filled(like, like.shape(), 0) : emit("_prim.accumulate", with_joined_views(terms));
}

// As written, and notes each sum that a rule makes only for its own arithmetic.
ReverseRules rules_noting_sums(Graph& graph, std::set<ValueId>& inner_sums) {
  ReverseRules rules = rules_as_written(graph);
  rules.pull_back = [&graph, &inner_sums, apply = rules.pull_back](const Node& node, const Vars& cotangents) {
    const std::size_t first = graph.nodes.size();
    Vars gradients = apply(node, cotangents);
    const std::span steps = std::span(graph.nodes).subspan(first);
    for (const Node& sum : steps) {
      // A division by a count is taken to round nothing, but it is arithmetic all the same.
      const auto computes_with_it = [&](const Node& step) {
        return op_of(step) != nullptr && (!op_of(step)->exact || step.op == "_rescale") &&
               std::ranges::count(step.inputs, sum.outputs[0]) > 0;
      };
      if (sum.op == "sum" && std::ranges::any_of(steps, computes_with_it)) inner_sums.insert(sum.outputs[0]);
    }
    return gradients;
  };
  return rules;
}

bool is_rounded_constant(const Graph& graph, const Node& node) {
  if (node.kind != NodeKind::constant) return false;
  const Tensor stored = node.constant.cast(graph.type_of(node.outputs[0]).dtype);
  return !stored.cast(node.constant.dtype()).same_bits(node.constant);
}

// A kernel may round a constant such as 0.1 to its dtype, or keep it wider. The constants of rules and formulas are
// added after this, and stay exact.
Graph with_stored_constants(const Graph& source) {
  return rewritten(source, keep, [&](const Node& node, Var output) {
    return is_rounded_constant(source, node) ? emit("_stored", {output}) : output;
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

// Derivative rules and formulas, with a mark on each value that a kernel may store in a half type.
Graph expanded(Graph graph, bool is_fused, const std::vector<WeightedSum>& sums, const NarrowProducts& products) {
  std::set<ValueId> inner_sums;
  const auto rules = [&](Graph& target) {
    ReverseRules noting = rules_noting_sums(target, inner_sums);
    if (!is_fused) return noting;
    noting.add_up = add_in_one_step;
    return with_rewritten_softmax(target, noting, sums, products);
  };
  const auto read_back = is_fused ? values_behind_half_results(graph) : std::map<ValueId, DType>();
  const auto mark_stored = [&](const Node& node, Var output) {
    const Op* op = op_of(node);
    const auto stored = read_back.find(node.outputs[0]);
    if (op != nullptr && stored != read_back.end() && is_float(output.dtype()) && !is_half(output.dtype()))
      return may_round(output, stored->second);
    if (op == nullptr || op->exact || !is_half(output.dtype())) return output;
    return emit("_stored", {output}, {{"if_it_fits", inner_sums.contains(node.outputs[0])}});
  };
  if (std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_rounded_constant(graph, node); }))
    graph = with_stored_constants(graph);
  const auto is_derivative = [](const Node& node) {
    return node.kind == NodeKind::gradient || node.kind == NodeKind::tangent;
  };
  graph =
      std::ranges::any_of(graph.nodes, is_derivative) ? without_gradient_steps(graph, rules) : pruned(std::move(graph));
  return rewritten(graph, expand_formulas([](const Op& op) { return op.oracle.in_double == nullptr; }), mark_stored);
}

}  // namespace

Graph lower_to_oracles(Graph graph, const RoundingModel& model) {
  if (graph.is_lowered_to_oracles) return graph;
  for (Node& node : graph.nodes) {
    if (node.kind == NodeKind::op) node.lineage.origin = node.outputs[0];
  }
  if (!model.by_node.empty()) graph = with_operands_of_half_nodes(graph, model);
  const bool has_units = model.units.value_or(MatrixUnits::ieee) != MatrixUnits::ieee;
  std::vector<WeightedSum> sums;
  NarrowProducts products;
  if (model.is_fused) {
    graph = with_shifts(std::move(graph));
    sums = weighted_sums(graph);
    products = narrow_products(graph, sums, has_units);
  }
  graph = expanded(std::move(graph), model.is_fused, sums, products);
  if (has_units || !products.empty()) graph = with_narrow_operands(graph, products);
  if (has_units) graph = with_starts_of_products(graph);
  if (!model.is_native()) note_half_parts(graph, model);
  return graph;
}

}  // namespace opvet

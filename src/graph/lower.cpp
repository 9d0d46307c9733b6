#include "graph/lower.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace opvet {
namespace {

Var add_with_ops(Var like, const Vars& terms) {
  return terms.empty() ? filled(like, like.shape(), 0) : std::accumulate(terms.begin(), terms.end(), Var(), plus);
}

Vars apply_rule(const Op& op, const Backward& backward) {
  if (op.rule) return op.rule(backward);
  if (!op.formula) throw OpError(ErrorKind::no_gradient, "", "there is no derivative of " + op.name);
  Graph& graph = backward.in[0].graph();
  const auto is_float_value = [](Var input) { return input && is_float(input.dtype()); };
  // Each input gets a value of its own, in case two are the same.
  Vars copies;
  ValueIds wrt;
  for (const Var input : backward.in) {
    copies.push_back(is_float_value(input) ? emit("reshape", {input}, {{"shape", input.shape()}}) : input);
    if (is_float_value(input)) wrt.push_back(copies.back().id());
  }
  const std::size_t first_node = graph.nodes.size();
  const Var output = op.formula({copies, backward.attrs, backward.out[0].shape()});
  const Vars present =
      reverse(graph, {{output.id()}, {backward.d_out[0].id()}, wrt}, rules_as_written(graph), first_node);
  Vars gradients;
  auto next = present.begin();
  for (const Var input : backward.in) gradients.push_back(is_float_value(input) ? *next++ : Var());
  return gradients;
}

// Runs a narrower node's rule in float64, from outputs that are computed again, so that none of its steps overflows.
Vars apply_widened_rule(Graph& graph, const Node& node, const Vars& cotangents) {
  const auto is_narrow = [](Var value) { return value && is_float(value.dtype()) && value.dtype() != DType::float64; };
  const auto widened = [&](Vars values) {
    for (Var& value : values) value = is_narrow(value) ? cast(value, DType::float64) : value;
    return values;
  };
  const Vars inputs = vars_of(graph, node.inputs);
  Backward backward{widened(inputs), vars_of(graph, node.outputs), widened(cotangents), node.attrs};
  if (std::ranges::any_of(inputs, is_narrow)) backward.out = emit_all(node.op, backward.in, node.attrs);
  Vars gradients = apply_rule(*op_of(node), backward);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i] && is_narrow(inputs[i])) gradients[i] = cast(gradients[i], inputs[i].dtype());
  }
  return gradients;
}

// The gradient Jᵀu is linear in the cotangents u, so its own gradient by u, for the cotangent t, is J t. Reverse rules
// thus serve for forward mode too.
Vars tangents_by_rules(Graph& graph, const Node& node, const ReverseRules& rules) {
  const ValueIds of(node.inputs.begin(), node.inputs.end() - 2);
  ValueIds cotangents;
  for (const Var result : vars_of(graph, of)) cotangents.push_back(filled(result, result.shape(), 1).id());
  const std::size_t first_node = graph.nodes.size();
  const Var gradient = reverse(graph, {of, cotangents, {node.inputs.end()[-2]}}, rules)[0];
  return reverse(graph, {{gradient.id()}, {node.inputs.back()}, cotangents}, rules, first_node);
}

Var add_node(Graph& graph, NodeKind kind, const Vars& inputs, Var like) {
  Node node{.kind = kind, .outputs = {graph.add_value("d_" + graph.name_of(like.id()), graph.values[like.id()].type)}};
  for (const Var input : inputs) node.inputs.push_back(input.id());
  return keep(graph, node)[0];
}

Vars call_grad_kernel(Graph& graph, const Node& node, const Vars& cotangents) {
  Node call{.kind = NodeKind::op_grad, .op = node.op, .inputs = node.inputs, .attrs = node.attrs};
  call.inputs.insert(call.inputs.end(), node.outputs.begin(), node.outputs.end());
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    const Var output(graph, node.outputs[i]);
    call.inputs.push_back((cotangents[i] ? cotangents[i] : add_node(graph, NodeKind::accumulate, {}, output)).id());
  }
  const Op* op = op_of(node);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId input = node.inputs[i];
    const bool has_gradient =
        input != kAbsent && is_float(graph.type_of(input).dtype) && (op == nullptr || op->operand(i).differentiable);
    call.outputs.push_back(has_gradient ? graph.add_value("d_" + graph.name_of(input), graph.type_of(input)) : kAbsent);
  }
  return keep(graph, call);
}

Vars call_jvp_kernels(Graph& graph, const Node& step) {
  std::map<ValueId, ValueId> tangents{{step.inputs.end()[-2], step.inputs.back()}};
  const auto has_tangent = [&](ValueId value) { return value != kAbsent && is_float(graph.type_of(value).dtype); };
  const auto tangent_of = [&](ValueId value) {
    if (!has_tangent(value)) return kAbsent;
    return tangents.contains(value) ? tangents.at(value)
                                    : add_node(graph, NodeKind::accumulate, {}, {graph, value}).id();
  };
  for (const Node& node : std::vector(graph.nodes)) {
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return tangents.contains(input); })) continue;
    Node call{.kind = NodeKind::op_jvp, .op = node.op, .inputs = node.inputs, .attrs = node.attrs};
    call.inputs.insert(call.inputs.end(), node.outputs.begin(), node.outputs.end());
    for (const ValueId input : node.inputs) call.inputs.push_back(tangent_of(input));
    for (const ValueId output : node.outputs) {
      if (has_tangent(output)) tangents[output] = graph.add_value("d_" + graph.name_of(output), graph.type_of(output));
      call.outputs.push_back(has_tangent(output) ? tangents.at(output) : kAbsent);
    }
    keep(graph, call);
  }
  Vars results;
  for (std::size_t i = 0; i < step.outputs.size(); ++i) results.emplace_back(graph, tangent_of(step.inputs[i]));
  return results;
}

// Nothing unless each row of the offsets points into the same row of x.
Tensor offsets_in_rows(const Tensor& offsets, const Shape& shape, Index axes) {
  if (!std::equal(shape.begin(), shape.begin() + axes, offsets.shape().begin()) || offsets.count() == 0) return {};
  const Index length = count_of({shape.begin() + axes, shape.end()});
  const Index per_row = count_of({offsets.shape().begin() + axes, offsets.shape().end()});
  Tensor local = offsets.cast(DType::int64).clone();
  for (Index i = 0; i < local.count(); ++i) {
    Index& offset = local.entries<Index>()[i] -= i / per_row * length;
    if (offset < 0 || offset >= length) return {};
  }
  return local;
}

}  // namespace

ReverseRules rules_as_written(Graph& graph) {
  return {[&graph](const Node& node, const Vars& cotangents) {
            return apply_rule(*op_of(node),
                              {vars_of(graph, node.inputs), vars_of(graph, node.outputs), cotangents, node.attrs});
          },
          add_with_ops};
}

Graph without_gradient_steps(const Graph& source, const std::function<ReverseRules(Graph&)>& rules_for) {
  return rewritten(source, [&](Graph& graph, const Node& node) {
    if (node.kind == NodeKind::tangent) return tangents_by_rules(graph, node, rules_for(graph));
    return node.kind == NodeKind::gradient ? reverse(graph, GradientStep(node), rules_for(graph)) : keep(graph, node);
  });
}

Replace expand_formulas(const std::function<bool(const Op&)>& is_chosen) {
  return [is_chosen](Graph& graph, const Node& node) {
    const Op* op = op_of(node);
    if (op == nullptr || !is_chosen(*op)) return keep(graph, node);
    const auto first_node = std::ssize(graph.nodes);
    const Var output = op->formula({vars_of(graph, node.inputs), node.attrs, graph.type_of(node.outputs[0]).shape});
    std::vector<Node> inner(graph.nodes.begin() + first_node, graph.nodes.end());
    graph.nodes.resize(first_node);
    ValueIds alias(graph.values.size());
    std::iota(alias.begin(), alias.end(), 0);
    for (Node& step : inner) {
      for (ValueId& input : step.inputs) input = input == kAbsent ? kAbsent : alias[input];
      const Vars outputs = expand_formulas(is_chosen)(graph, step);
      for (std::size_t i = 0; i < outputs.size(); ++i) alias[step.outputs[i]] = outputs[i].id();
    }
    return Vars{Var(graph, alias[output.id()])};
  };
}

Graph with_offsets_in_rows(const Graph& lowered, const std::function<Tensor(ValueId)>& constant_value) {
  return rewritten(lowered, [&](Graph& graph, const Node& node) {
    const bool has_offsets = node.op == "prim.take" || node.op == "prim.put_add";
    const Tensor offsets =
        has_offsets && node.inputs[1] < std::ssize(lowered.values) ? constant_value(node.inputs[1]) : Tensor();
    if (!offsets) return keep(graph, node);
    Vars operands = vars_of(graph, node.inputs);
    for (Index axes = std::min(operands[0].rank() - 1, operands[1].rank()); axes > 0; --axes) {
      const Tensor local = offsets_in_rows(offsets, operands[0].shape(), axes);
      if (!local) continue;
      operands[1] = constant(operands[1], local);
      return Vars{emit("_" + node.op + "_in_rows", operands, {{"axes", axes}})};
    }
    return keep(graph, node);
  });
}

Graph lower_to_rules(const Graph& graph) {
  const auto widened_rules = [](Graph& target) {
    return ReverseRules{std::bind_front(apply_widened_rule, std::ref(target)), add_with_ops};
  };
  return rewritten(without_gradient_steps(graph, widened_rules),
                   expand_formulas([](const Op& op) { return op.is_internal() && op.formula; }));
}

std::optional<Graph> lower_to_grad_kernels(const Graph& graph) {
  if (std::ranges::count(graph.nodes, NodeKind::gradient, &Node::kind) > 1) return std::nullopt;
  return without_gradient_steps(graph, [](Graph& target) {
    return ReverseRules{std::bind_front(call_grad_kernel, std::ref(target)), [&target](Var like, const Vars& terms) {
                          return add_node(target, NodeKind::accumulate, terms, like);
                        }};
  });
}

Graph lower_to_jvp_kernels(const Graph& graph) {
  return rewritten(graph, [](Graph& target, const Node& node) {
    return node.kind == NodeKind::tangent ? call_jvp_kernels(target, node) : keep(target, node);
  });
}

Graph with_sums_in_two_steps(const Graph& lowered, Index least_terms) {
  constexpr Index kLeastTermsOfPart = 256;
  return rewritten(lowered, [&](Graph& graph, const Node& node) {
    if (node.op != "sum") return keep(graph, node);
    const Var x(graph, node.inputs[0]);
    const Index terms = x.count() / std::max<Index>(count_of(graph.type_of(node.outputs[0]).shape), 1);
    const Shape summed = node.attrs.is_null("axes") ? Shape() : node.attrs.integers("axes");
    Shape inner;
    Index part = 1;
    for (Index axis = x.rank() - 1; axis > 0 && part < kLeastTermsOfPart; --axis) {
      if (!summed.empty() && std::ranges::count(summed, axis) + std::ranges::count(summed, axis - x.rank()) == 0)
        continue;
      inner.push_back(axis);
      part *= x.size(axis);
    }
    if (terms < least_terms || part == 1 || part == terms) return keep(graph, node);
    // A kernel may still add all the terms in one run.
    const auto as_one_sum = [&](Var sums) {
      return emit("_jitter", {sums, sums}, {{"roundings", std::sqrt(static_cast<double>(terms)) / 2}});
    };
    return Vars{
        as_one_sum(emit("sum", {as_one_sum(emit("sum", {x}, {{"axes", inner}, {"keepdims", true}}))}, node.attrs))};
  });
}

}  // namespace opvet

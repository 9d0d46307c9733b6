#include "graph/graph.hpp"

#include <algorithm>

#include "graph/op.hpp"
#include "graph/validate.hpp"

namespace opvet {

ValueId Graph::add_value(std::string name, std::optional<TensorType> type) {
  values.push_back({std::move(name), std::move(type)});
  return static_cast<ValueId>(values.size()) - 1;
}

ValueId Graph::add_input(std::string name, TensorType type) {
  return inputs.emplace_back(add_value(std::move(name), std::move(type)));
}

ValueIds Graph::add_op(const Op& op, ValueIds operands, const Attrs& attrs, const std::vector<std::string>& names) {
  if (operands.size() < op.inputs.size()) operands.resize(op.inputs.size(), kAbsent);
  Node node{.op = op.name, .inputs = std::move(operands), .attrs = complete_attrs(op, attrs)};
  std::vector<TensorType> types = infer_outputs(op, signature_of(*this, node));
  for (std::size_t i = 0; i < types.size(); ++i) {
    node.outputs.push_back(add_value(names.empty() ? op.outputs[i] : names.at(i), std::move(types[i])));
  }
  return nodes.emplace_back(std::move(node)).outputs;
}

ValueId Graph::add_constant(std::string name, DType dtype, Tensor constant) {
  const ValueId value = add_value(std::move(name), TensorType{dtype, constant.shape()});
  nodes.push_back({.kind = NodeKind::constant, .outputs = {value}, .constant = std::move(constant)});
  return value;
}

ValueIds Graph::add_user_op(std::string op, ValueIds operands, Attrs attrs, const std::vector<std::string>& names) {
  Node node{.op = std::move(op), .inputs = std::move(operands), .attrs = std::move(attrs)};
  for (const std::string& name : names) node.outputs.push_back(add_value(name, std::nullopt));
  return nodes.emplace_back(std::move(node)).outputs;
}

ValueIds Graph::add_gradient(const ValueIds& of, const ValueIds& cotangents, const ValueIds& wrt) {
  Node node{.kind = NodeKind::gradient, .inputs = of};
  node.inputs.insert(node.inputs.end(), cotangents.begin(), cotangents.end());
  node.inputs.insert(node.inputs.end(), wrt.begin(), wrt.end());
  for (const ValueId value : wrt) node.outputs.push_back(add_value("d_" + name_of(value), type_of(value)));
  return nodes.emplace_back(std::move(node)).outputs;
}

ValueIds Graph::add_tangent(const ValueIds& of, ValueId input, ValueId tangent) {
  Node node{.kind = NodeKind::tangent, .inputs = of};
  node.inputs.insert(node.inputs.end(), {input, tangent});
  for (const ValueId value : of) node.outputs.push_back(add_value("d_" + name_of(value), type_of(value)));
  return nodes.emplace_back(std::move(node)).outputs;
}

std::vector<std::string> Graph::names_of(const ValueIds& ids) const {
  std::vector<std::string> names;
  names.reserve(ids.size());
  for (const ValueId value : ids) names.push_back(name_of(value));
  return names;
}

std::optional<std::size_t> Graph::find_input(std::string_view name) const {
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (name_of(inputs[place]) == name) return place;
  }
  return std::nullopt;
}

GradientStep::GradientStep(const Node& node) {
  const auto start = node.inputs.begin();
  const auto count = (std::ssize(node.inputs) - std::ssize(node.outputs)) / 2;
  of.assign(start, start + count);
  cotangents.assign(start + count, start + 2 * count);
  wrt.assign(start + 2 * count, node.inputs.end());
}

const Op* op_of(const Node& node) { return node.kind == NodeKind::op ? find_op(node.op) : nullptr; }

Graph with_float_dtype(Graph graph, DType dtype) {
  for (Value& value : graph.values) {
    if (value.type && is_float(value.type->dtype)) value.type->dtype = dtype;
  }
  for (Node& node : graph.nodes) {
    const Op* op = op_of(node);
    if (op == nullptr) continue;
    for (const Attribute& attribute : op->attrs) {
      if (attribute.kind == AttrKind::dtype && is_float(node.attrs.dtype(attribute.name)))
        node.attrs.set(attribute.name, std::string(name_of(dtype)));
    }
  }
  if (graph.stated_dtype) graph.stated_dtype = dtype;
  return graph;
}

bool has_half_value(const Graph& graph) {
  return std::ranges::any_of(graph.values, [](const Value& value) { return value.type && is_half(value.type->dtype); });
}

std::vector<const Node*> producers_of(const Graph& graph) {
  std::vector<const Node*> producers(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) {
      if (output != kAbsent) producers[output] = &node;
    }
  }
  return producers;
}

void pass_on_lineage(Graph& graph, std::size_t first, const Lineage& lineage) {
  for (Node& node : std::span(graph.nodes).subspan(first)) {
    if (node.lineage.origin == kAbsent) node.lineage = lineage;
  }
}

Graph pruned(Graph graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId result : graph.results) needed[result] = true;
  const auto is_idle = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId value) { return value != kAbsent && needed[value]; });
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_idle(*node)) continue;
    for (const ValueId input : node->inputs) {
      if (input != kAbsent) needed[input] = true;
    }
  }
  std::erase_if(graph.nodes, is_idle);
  return graph;
}

}  // namespace opvet

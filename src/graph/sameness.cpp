#include "graph/sameness.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "graph/op.hpp"

namespace opvet {
namespace {

const std::set<std::string_view> kKeepersOfOnes{"cast", "prim.convert", "reshape", "prim.strided"};

bool does_same(const Node& a, const Node& b) {
  return a.kind == b.kind && a.op == b.op && a.outputs.size() == b.outputs.size() &&
         a.attrs.items() == b.attrs.items() && (a.kind != NodeKind::constant || a.constant.same_bits(b.constant));
}

bool is_same_step(const Node& a, const Node& b) {
  return a.inputs == b.inputs && a.outputs == b.outputs && does_same(a, b);
}

bool is_constant_one(const Node& node) {
  return node.kind == NodeKind::constant && node.constant.count() == 1 &&
         node.constant.cast(DType::float64).entries<double>()[0] == 1;
}

// The input whose numbers a node passes on, or kAbsent. `are_ones` goes by value.
ValueId unchanged_input(const Graph& graph, const Node& node, const std::vector<bool>& are_ones) {
  if (op_of(node) == nullptr || (node.op != "cast" && node.op != "mul" && node.op != "div")) return kAbsent;
  const TensorType& made = graph.type_of(node.outputs[0]);
  if (node.op == "cast")
    return size_of(made.dtype) > size_of(graph.type_of(node.inputs[0]).dtype) ? node.inputs[0] : kAbsent;
  const bool is_one_first = node.op == "mul" && are_ones[node.inputs[0]];
  const ValueId other = node.inputs[is_one_first ? 1 : 0];
  return (is_one_first || are_ones[node.inputs[1]]) && graph.type_of(other).shape == made.shape ? other : kAbsent;
}

// By value: whether it is a constant 1, in whatever dtype and shape.
std::vector<bool> ones_of(const Graph& graph) {
  std::vector<bool> are_ones(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool is_kept = op_of(node) != nullptr && kKeepersOfOnes.contains(node.op) && are_ones[node.inputs[0]];
    if (is_constant_one(node) || is_kept) are_ones[node.outputs[0]] = true;
  }
  return are_ones;
}

}  // namespace

bool is_same_function(const Graph& a, const Graph& b) {
  return a.inputs == b.inputs && a.results == b.results && std::ranges::equal(a.nodes, b.nodes, is_same_step) &&
         std::ranges::equal(a.values, b.values, {}, &Value::type, &Value::type);
}

ValueIds first_twins(const Graph& graph) {
  ValueIds twins(graph.values.size());
  std::iota(twins.begin(), twins.end(), 0);
  std::map<ValueIds, std::vector<const Node*>> readers_of;
  const std::vector<bool> are_ones = ones_of(graph);
  const auto type_made = [&](const Node& node) {
    return node.outputs.empty() || node.outputs[0] == kAbsent ? std::nullopt : graph.values[node.outputs[0]].type;
  };
  for (const Node& node : graph.nodes) {
    if (const ValueId input = unchanged_input(graph, node, are_ones); input != kAbsent) {
      twins[node.outputs[0]] = twins[input];
      continue;
    }
    ValueIds inputs = node.inputs;
    for (ValueId& input : inputs) input = input == kAbsent ? kAbsent : twins[input];
    std::vector<const Node*>& readers = readers_of[inputs];
    const auto first = std::ranges::find_if(
        readers, [&](const Node* other) { return does_same(*other, node) && type_made(*other) == type_made(node); });
    if (first == readers.end()) {
      readers.push_back(&node);
      continue;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kAbsent && (*first)->outputs[i] != kAbsent) twins[node.outputs[i]] = (*first)->outputs[i];
    }
  }
  return twins;
}

}  // namespace opvet

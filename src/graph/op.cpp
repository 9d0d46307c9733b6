#include "graph/op.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>

namespace opvet {
namespace {

// Each key is a view of its op's name.
std::unordered_map<std::string_view, std::unique_ptr<Op>>& op_registry() {
  static std::unordered_map<std::string_view, std::unique_ptr<Op>> ops;
  return ops;
}

}  // namespace

DType Signature::float_dtype() const {
  for (const auto& input : inputs) {
    if (input && is_float(input->dtype)) return input->dtype;
  }
  return DType::float32;
}

Signature signature_of(const Graph& graph, const Node& node) {
  Signature signature{.attrs = node.attrs};
  signature.inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) {
    signature.inputs.push_back(input == kAbsent ? std::nullopt : graph.values[input].type);
  }
  return signature;
}

OpTier Op::tier() const {
  if (name.starts_with('_')) return OpTier::internal;
  return name.starts_with(kPrimitivePrefix) ? OpTier::primitive : OpTier::catalogue;
}

Needs Op::needs_of(const Signature& signature, std::size_t input) const {
  return needs ? needs(signature, input) : Needs{operand(input).fill};
}

double entries_of(const Graph& graph) {
  double entries = 0;
  for (const Value& value : graph.values) entries += value.type ? static_cast<double>(count_of(value.type->shape)) : 0;
  return entries;
}

std::vector<bool> positive_values(const Graph& graph) {
  std::vector<bool> is_positive(graph.values.size());
  const auto spoils_nothing = [&](ValueId input) {
    return input == kAbsent || is_positive[input] || graph.type_of(input).dtype == DType::boolean;
  };
  const auto has_negative = [](std::span<const double> values, Index /*first*/) {
    return !std::ranges::all_of(values, [](double value) { return value >= 0; });
  };
  for (const Node& node : graph.nodes) {
    if (node.kind == NodeKind::constant) is_positive[node.outputs[0]] = !node.constant.any_run(has_negative);
    const Op* op = op_of(node);
    if (op == nullptr) continue;
    const bool only_selects = op->sources && !(op->decides && op->decides(signature_of(graph, node)));
    const bool follows_inputs = op->positivity == Positivity::with_inputs || only_selects;
    is_positive[node.outputs[0]] =
        op->positivity == Positivity::always || (follows_inputs && std::ranges::all_of(node.inputs, spoils_nothing));
  }
  return is_positive;
}

double work_of(const Graph& graph) {
  double work = entries_of(graph);
  for (const Node& node : graph.nodes) {
    const Op* op = op_of(node);
    if (op == nullptr || !op->work) continue;
    std::vector<Shape> outputs;
    for (const ValueId output : node.outputs) outputs.push_back(graph.type_of(output).shape);
    work += op->work(signature_of(graph, node), outputs);
  }
  return work;
}

const Op* find_op(std::string_view name) {
  const auto found = op_registry().find(name);
  return found == op_registry().end() ? nullptr : found->second.get();
}

std::vector<const Op*> ops_of_tier(OpTier tier) {
  std::vector<const Op*> ops;
  for (const auto& [name, op] : op_registry()) {
    if (op->tier() == tier) ops.push_back(op.get());
  }
  std::ranges::sort(ops, {}, &Op::name);
  return ops;
}

std::vector<const Op*> public_ops() {
  std::vector<const Op*> ops = catalogue();
  std::ranges::copy(ops_of_tier(OpTier::primitive), std::back_inserter(ops));
  return ops;
}

RegisterOp::RegisterOp(Op op) {
  auto owned = std::make_unique<Op>(std::move(op));
  const std::string_view name = owned->name;
  op_registry().emplace(name, std::move(owned));
}

}  // namespace opvet

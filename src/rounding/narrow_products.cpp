#include "rounding/narrow_products.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/reverse.hpp"
#include "graph/rewrite.hpp"

namespace opvet {
namespace {

// These apply a scale or a zero point.
const std::set<std::string_view> kDequantisers{"mul", "div", "add", "sub"};

// The narrow types that a value has come through.
struct NarrowOrigin {
  bool may_be_narrowed() const { return half || is_quantised || is_short; }

  std::optional<DType> half;
  std::optional<DType> float8;  // it is such a value, or one that was only moved and scaled
  bool is_quantised = false;    // likewise, of float8 or of small integers
  bool is_short = false;        // a half type holds it as it is
};

NarrowOrigin origin_in(DType dtype, NarrowOrigin earlier) {
  if (is_integral(dtype)) return {};
  if (is_half(dtype)) earlier.half = dtype;
  if (is_minifloat(dtype)) earlier.float8 = dtype;
  earlier.is_quantised |= is_minifloat(dtype);
  earlier.is_short |= is_half(dtype) || is_minifloat(dtype);
  return earlier;
}

bool fits_half_types(const Tensor& constant) {
  return is_float(constant.dtype()) &&
         constant.cast(DType::bfloat16).cast(DType::float16).cast(constant.dtype()).same_bits(constant);
}

NarrowOrigin origin_after(const Graph& graph, const Node& node, const std::vector<NarrowOrigin>& origins) {
  if (node.kind == NodeKind::constant) return {.is_short = fits_half_types(node.constant)};
  const Op* op = op_of(node);
  if (op == nullptr) return {};
  if (const DType from = graph.type_of(node.inputs[0]).dtype; is_integral(from) && node.inputs.size() == 1) {
    // An int64 is an index or a count.
    return {.is_quantised = from != DType::boolean && from != DType::int64, .is_short = from == DType::boolean};
  }
  NarrowOrigin origin{.is_quantised = node.op == "prim.round", .is_short = op->exact};
  for (const ValueId input : node.inputs) {
    if (input == kAbsent || is_integral(graph.type_of(input).dtype)) continue;
    const NarrowOrigin& earlier = origins[input];
    if (!origin.half) origin.half = earlier.half;
    origin.is_short &= earlier.is_short;
    if (!op->exact && !kDequantisers.contains(node.op)) continue;
    if (!origin.float8) origin.float8 = earlier.float8;
    origin.is_quantised |= earlier.is_quantised;
  }
  origin.is_short |= node.op == "prim.may_round" && !node.attrs.flag("gradient") && is_half(node.attrs.dtype("to"));
  return origin;
}

std::vector<NarrowOrigin> narrow_origins(const Graph& graph) {
  std::vector<NarrowOrigin> origins(graph.values.size());
  for (const ValueId input : graph.inputs) origins[input] = origin_in(graph.type_of(input).dtype, {});
  for (const Node& node : graph.nodes) {
    const NarrowOrigin origin = origin_after(graph, node, origins);
    for (const ValueId output : node.outputs) origins[output] = origin_in(graph.type_of(output).dtype, origin);
  }
  return origins;
}

std::optional<NarrowProduct> narrow_product(std::span<const ValueId> factors,
                                            const std::vector<NarrowOrigin>& origins) {
  std::optional<DType> half;
  bool are_float8 = true;
  for (const ValueId factor : factors) {
    if (!origins[factor].may_be_narrowed()) return std::nullopt;
    if (!half) half = origins[factor].half;
    are_float8 &= origins[factor].float8.has_value();
  }
  if (are_float8) return NarrowProduct{half, origins[factors[0]].float8.value()};
  return half ? std::optional(NarrowProduct{half, *half}) : std::nullopt;
}

// Σ x·y is a product too. Its kernel may use matrix units where they take x and y as they are, or but for a scale.
std::optional<NarrowProduct> sum_of_products(const Node& sum, const std::vector<const Node*>& producers,
                                             const std::vector<NarrowOrigin>& origins) {
  const Node* mul = producers[sum.inputs[0]];
  if (mul == nullptr || mul->op != "mul" || mul->inputs[0] == mul->inputs[1]) return std::nullopt;
  const auto is_stored = [&](ValueId factor) {
    return (origins[factor].is_short && origins[factor].half) || origins[factor].is_quantised;
  };
  const std::optional<NarrowProduct> product = narrow_product(mul->inputs, origins);
  return product && std::ranges::all_of(mul->inputs, is_stored) ? std::optional(NarrowProduct{{}, product->operands})
                                                                : std::nullopt;
}

// The same sum as a matmul, which knows the errors of matrix units.
Var as_product_with_ones(Graph& graph, const Node& sum, DType operands) {
  const Var terms(graph, sum.inputs[0]);
  const Var out(graph, sum.outputs[0]);
  const auto is_kept = [&](Index axis) {
    const auto is_axis = [&](Index summed) { return summed == axis || summed == axis - terms.rank(); };
    return !sum.attrs.is_null("axes") && std::ranges::none_of(sum.attrs.integers("axes"), is_axis);
  };
  Shape order(terms.rank());
  std::iota(order.begin(), order.end(), 0);
  Shape rows(order.begin(), std::stable_partition(order.begin(), order.end(), is_kept));
  for (Index& axis : rows) axis = terms.size(axis);
  if (rows.empty()) rows.push_back(1);
  rows.push_back(terms.count() / out.count());
  const Var matrices = reshape(emit("transpose", {terms}, {{"perm", order}}), rows);
  const Var product = emit("matmul", {filled(terms, {rows.back()}, 1), matrices}, {{"transpose_y", true}});
  graph.nodes.back().lineage = {.origin = sum.lineage.origin, .operands = operands};
  return reshape(product, out.shape());
}

// The matmul of narrow operands whose entries these are, in their order. Null where there is none.
const Node* product_behind(const Graph& graph, const std::vector<const Node*>& producers, ValueId value) {
  const Node* node = producers[value];
  while (node != nullptr && op_of(*node) != nullptr && op_of(*node)->exact &&
         (op_of(*node)->is_entrywise || node->op == "reshape") && is_float(graph.type_of(node->inputs[0]).dtype))
    node = producers[node->inputs[0]];
  return node != nullptr && node->op == "matmul" && node->lineage.operands ? node : nullptr;
}

}  // namespace

Var may_round(Var x, DType to) { return emit("prim.may_round", {x}, {{"to", std::string(name_of(to))}}); }

NarrowProducts narrow_products(const Graph& formula, const std::vector<WeightedSum>& sums, bool has_matrix_units) {
  NarrowProducts products;
  std::vector<NarrowOrigin> origins;
  const std::vector<const Node*> producers = producers_of(formula);
  for (const Node& node : formula.nodes) {
    const TensorType& type = formula.type_of(node.outputs[0]);
    const bool is_weighted = std::ranges::count(sums, node.outputs[0], &WeightedSum::product) > 0;
    const int factors = is_weighted ? 2 : op_of(node) != nullptr ? op_of(node)->factors : 0;
    const bool is_sum =
        has_matrix_units && node.op == "sum" && type.dtype == DType::float32 && count_of(type.shape) > 0;
    if ((factors == 0 && !is_sum) || type.dtype == DType::float64) continue;
    if (origins.empty()) origins = narrow_origins(formula);
    const std::optional<NarrowProduct> product = is_sum
                                                     ? sum_of_products(node, producers, origins)
                                                     : narrow_product(std::span(node.inputs).first(factors), origins);
    if (product) products[node.outputs[0]] = *product;
  }
  return products;
}

Graph with_narrow_operands(const Graph& lowered, const NarrowProducts& products) {
  const std::vector<NarrowOrigin> origins = products.empty() ? std::vector<NarrowOrigin>() : narrow_origins(lowered);
  const std::vector<const Node*> producers = producers_of(lowered);
  return rewritten(lowered, [&](Graph& graph, Node node) {
    const DType dtype = graph.type_of(node.outputs[0]).dtype;
    if (node.op == "matmul" && is_half(dtype)) node.lineage.operands = dtype;
    const auto found = products.find(node.lineage.origin);
    if (found == products.end()) return keep(graph, node);
    if (node.op == "sum" && node.outputs[0] == found->first)
      return Vars{as_product_with_ones(graph, node, found->second.operands)};
    const Node* origin = producers[found->first];
    const bool is_weighting = node.op == "mul" && origin != nullptr && origin->op == "mul";
    if (node.op != "matmul" && !is_weighting) return keep(graph, node);
    const auto [half, operands] = found->second;
    node.lineage.operands = operands;
    for (ValueId& operand : node.inputs) {
      if (half && !origins[operand].is_short) operand = may_round(Var(graph, operand), *half).id();
    }
    return keep(graph, node);
  });
}

Graph with_starts_of_products(const Graph& lowered) {
  const std::vector<const Node*> producers = producers_of(lowered);
  return rewritten(lowered, [&](Graph& graph, const Node& node) -> Vars {
    Var sum = keep(graph, node)[0];
    if (node.op != "add") return vars_of(graph, node.outputs);
    for (std::size_t i = 0; i < 2; ++i) {
      const Node* product = product_behind(lowered, producers, producers[node.outputs[0]]->inputs[i]);
      if (product == nullptr || Var(graph, product->outputs[0]).count() != sum.count()) continue;
      const Vars factors = vars_of(graph, product->inputs);
      const Var start =
          reshape(broadcast_to(Var(graph, node.inputs[1 - i]), sum.shape()), graph.type_of(product->outputs[0]).shape);
      const Var errors = emit("_errors_of_start", {factors[0], factors[1], start}, product->attrs);
      graph.nodes.back().lineage = product->lineage;
      sum = emit("_with_error", {sum, reshape(errors, sum.shape())});
    }
    return {sum};
  });
}

}  // namespace opvet

#include "rounding/softmax_backward.hpp"

#include <algorithm>
#include <memory>

namespace opvet {
namespace {

Var widened(Var x) { return is_half(x.dtype()) ? cast(x, DType::float32) : x; }

Var total(Var x, const Shape& axes) {
  return axes.empty() ? x : emit("sum", {x}, {{"axes", axes}, {"keepdims", true}});
}

Shape with_ones(Shape shape, const Shape& axes) {
  for (const Index axis : axes) shape[axis] = 1;
  return shape;
}

class SoftmaxBackward {
 public:
  SoftmaxBackward(Graph& graph, ReverseRules rules, const std::vector<WeightedSum>& sums,
                  const NarrowProducts& products)
      : graph_(graph), rules_(std::move(rules)), sums_(sums), products_(products) {}

  Vars pull_back(const Node& node, const Vars& cotangents) {
    const std::size_t first = graph_.nodes.size();
    Vars gradients = rules_.pull_back(as_backward_reads(node), cotangents);
    note_blocks(node, std::span(graph_.nodes).subspan(first), gradients);
    for (const WeightedSum& sum : sums_) {
      if (sum.result == node.outputs[0]) row_errors_[&sum] = row_errors(sum, node, cotangents[0]);
      if (sum.reader.outputs[0] != node.outputs[0] || !gradients[0]) continue;
      // The gradient has each weight as a factor, which the rule of a softmax reads already.
      if (node.op != "softmax") gradients[0] = emit("_recomputed", {gradients[0], value(node.inputs[0])});
      if (const auto errors = row_errors_.extract(&sum))
        gradients[0] = emit("_with_error", {gradients[0], errors.mapped()});
      // A product would let the kernel round it.
      if (sum.product_of_scores == kAbsent) gradients[0] = as_stored(gradients[0], sum.product);
    }
    return gradients;
  }

 private:
  Var value(ValueId id) const { return {graph_, id}; }

  std::optional<DType> half_type_of(ValueId product) const {
    const auto found = products_.find(product);
    return found == products_.end() ? std::nullopt : found->second.half;
  }

  Var as_stored(Var x, ValueId product) const {
    const std::optional<DType> half = half_type_of(product);
    return half && !is_half(x.dtype()) ? may_round(x, *half) : x;
  }

  // With the values that a kernel's backward has in place of those of its forward.
  Node as_backward_reads(Node node) const {
    const Var out = value(node.outputs[0]);
    if (node.op == "attention") node.outputs[0] = as_stored(out, out.id()).id();
    if (node.op == "softmax" || node.op == "log_softmax")
      node.outputs[0] = emit("_recomputed", {out, value(node.inputs[0])}, {{"logarithm", node.op != "softmax"}}).id();
    for (const WeightedSum& sum : sums_) {
      if (sum.product != out.id()) continue;
      Var scores = value(sum.reader.inputs[0]);
      for (const Node& move : sum.moves) scores = move.op == "cast" ? scores : emit(move.op, {scores}, move.attrs);
      node.inputs[sum.operand] = emit("_recomputed", {value(node.inputs[sum.operand]), scores}).id();
    }
    return node;
  }

  // Marks the sums among the steps of a node's rule that give the gradients of queries, keys and values.
  void note_blocks(const Node& node, std::span<Node> steps, const Vars& gradients) const {
    const ValueId out = node.outputs[0];
    const std::optional<DType> half = half_type_of(out);
    const auto weighted = std::ranges::find(sums_, out, &WeightedSum::product);
    const bool gives_scores = std::ranges::count(sums_, out, &WeightedSum::product_of_scores) > 0;
    if (!half || (node.op != "attention" && weighted == sums_.end() && !gives_scores)) return;
    ValueId of_weights = weighted == sums_.end() ? kAbsent : gradients[weighted->operand].id();
    for (std::size_t place = steps.size(); place-- > 0;) {
      Node& step = steps[place];
      if (step.kind != NodeKind::op) continue;
      const bool is_of_weights = step.outputs[0] == of_weights;
      if (is_of_weights) of_weights = step.inputs[0];
      const bool is_wanted = node.op == "attention" ? step.op == "matmul" && !step.attrs.flag("transpose_y")
                                                    : op_of(step)->is_sum && !is_of_weights;
      if (is_wanted) step.lineage = {.origin = out, .parts = half, .adds_blocks = true};
    }
  }

  const Node& product_of(const WeightedSum& sum) const {
    return *std::ranges::find(graph_.nodes, sum.product, [](const Node& node) { return node.outputs[0]; });
  }

  // Σ result · cotangent for each row of the weights, in a shape that broadcasts to theirs.
  Var row_terms(const WeightedSum& sum, const Node& product, Var terms) const {
    const Shape row = with_ones(value(product.inputs[sum.operand]).shape(), sum.summed);
    if (product.op == "mul") return sum_to(reshape(terms, with_ones(value(sum.product).shape(), sum.summed)), row);
    const Index own_axes = std::min<Index>(std::ssize(row), 2);
    if (value(product.inputs[1 - sum.operand]).rank() > 1)
      terms = emit("sum", {terms}, {{"axes", Shape{sum.operand == 0 ? -1 : -own_axes}}});
    Shape shape = terms.shape();
    shape.resize(shape.size() + 1 - own_axes);
    shape.insert(shape.end(), row.end() - own_axes, row.end());
    return sum_to(reshape(terms, shape), row);
  }

  // The error of each row's term, times the weights: zeros in exact arithmetic, in the shape of the scores.
  Var row_errors(const WeightedSum& sum, const Node& node, Var cotangent) const {
    const Node product = product_of(sum);  // a copy, since this adds nodes
    const Var weights = value(product.inputs[sum.operand]);
    const Var terms = widened(cotangent) * widened(as_stored(value(node.outputs[0]), sum.product));
    const Var error = cast(emit("_deviation", {row_terms(sum, product, terms)}), weights.dtype());
    Var errors = error / total(weights, sum.summed) * weights;
    for (auto move = sum.moves.rbegin(); move != sum.moves.rend(); ++move)
      errors = rules_.pull_back(*move, {errors})[0];
    for (const Node& scaling : sum.scalings) errors = rules_.pull_back(scaling, {errors})[0];
    if (sum.reader.op != "softmax") return errors;
    // A sink and a dropped entry have a part in the error, though they have none in the sum.
    return total(errors, {sum.reader.attrs.integer("axis")}) * value(sum.reader.outputs[0]);
  }

  Graph& graph_;
  ReverseRules rules_;
  const std::vector<WeightedSum>& sums_;
  const NarrowProducts& products_;
  std::map<const WeightedSum*, Var> row_errors_;  // until the pass has come to the scores
};

}  // namespace

ReverseRules with_rewritten_softmax(Graph& graph, ReverseRules rules, const std::vector<WeightedSum>& sums,
                                    const NarrowProducts& products) {
  rules.pull_back =
      std::bind_front(&SoftmaxBackward::pull_back, std::make_shared<SoftmaxBackward>(graph, rules, sums, products));
  return rules;
}

}  // namespace opvet

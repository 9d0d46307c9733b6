#include "rounding/softmax_weights.hpp"

#include <algorithm>
#include <set>

#include "graph/op.hpp"

namespace opvet {
namespace {

const std::set<std::string_view> kMoves{"cast", "reshape", "transpose", "slice", "prim.strided"};
// These scale or mask weights, as a normaliser and a dropout do.
const std::set<std::string_view> kScalings{"mul", "div", "where", "prim.where", "prim.may_round"};

class WeightFinder {
 public:
  explicit WeightFinder(const Graph& graph)
      : graph_(graph),
        producers_(producers_of(graph)),
        weights_(graph.values.size()),
        last_product_(graph.values.size(), kAbsent) {}

  std::vector<WeightedSum> find() {
    for (const Node& node : graph_.nodes) {
      if (op_of(node) == nullptr) continue;
      ValueId& product = last_product_[node.outputs[0]];
      if (op_of(node)->factors > 0) product = node.outputs[0];
      for (const ValueId input : node.inputs)
        product = product == kAbsent && input != kAbsent ? last_product_[input] : product;
      weights_[node.outputs[0]] = weights_from(node);
      if (node.op == "matmul") add_matmul(node);
      if (node.op == "mul") add_mul(node, nullptr);
      if (node.op != "sum") continue;
      if (const Weights& terms = weights_[node.inputs[0]]; terms.reader != nullptr)
        normalised_.insert(terms.reader->outputs[0]);
      if (const Node* mul = producers_[node.inputs[0]]; mul != nullptr && mul->op == "mul") add_mul(*mul, &node);
    }
    // An exponential that is neither shifted nor summed is a decay or a gate.
    std::erase_if(sums_, [&](const WeightedSum& sum) {
      return sum.reader.op == "exp" && !normalised_.contains(sum.reader.outputs[0]);
    });
    return std::move(sums_);
  }

 private:
  struct Weights {
    const Node* reader = nullptr;  // null for other values
    std::vector<const Node*> scalings;
    std::vector<const Node*> moves;
  };

  const Shape& shape_of(ValueId value) const { return graph_.type_of(value).shape; }

  bool scales_by_a_number(const Node& node) const {
    return (node.op == "mul" || node.op == "div") && count_of(shape_of(node.inputs[1])) == 1 &&
           shape_of(node.inputs[0]) == shape_of(node.outputs[0]);
  }

  // No weights unless the scores are shifted on their way to this exponent.
  Weights shifted_weights(ValueId exponent) const {
    Weights weights;
    const Node* before = producers_[exponent];
    for (; before != nullptr && (before->op == "cast" || scales_by_a_number(*before));
         before = producers_[before->inputs[0]])
      weights.scalings.push_back(before);
    if (before == nullptr) return {};
    const bool is_shift = before->op == "sub" && shape_of(before->inputs[0]) == shape_of(before->outputs[0]) &&
                          std::ranges::count(shape_of(before->inputs[1]), 1) > 0;
    weights.reader = before;
    return is_shift || before->op == "log_softmax" ? weights : Weights();
  }

  Weights weights_from(const Node& node) const {
    if (node.op == "softmax") return {&node};
    if (node.op == "prim.pow" && shape_of(node.inputs[0]).empty()) return shifted_weights(node.inputs[1]);  // exp2
    if (node.op == "exp") {
      const Weights shifted = shifted_weights(node.inputs[0]);
      return shifted.reader != nullptr ? shifted : Weights{&node};
    }
    const Shape& shape = shape_of(node.outputs[0]);
    if (kMoves.contains(node.op)) {
      Weights moved = weights_[node.inputs[0]];
      if (moved.reader == nullptr || count_of(shape) > count_of(shape_of(node.inputs[0]))) return {};
      moved.moves.push_back(&node);
      return moved;
    }
    if (!kScalings.contains(node.op)) return {};
    for (const ValueId input : std::span(node.inputs).first(node.op == "div" ? 1 : node.inputs.size())) {
      if (weights_[input].reader != nullptr && shape_of(input) == shape) return weights_[input];
    }
    return {};
  }

  void add(const Node& product, std::size_t operand, ValueId result, Shape summed) {
    const Weights& weights = weights_[product.inputs[operand]];
    WeightedSum sum{.product = product.outputs[0],
                    .operand = operand,
                    .result = result,
                    .summed = std::move(summed),
                    .reader = *weights.reader,
                    .product_of_scores = last_product_[weights.reader->inputs[0]]};
    for (const Node* scaling : weights.scalings) sum.scalings.push_back(*scaling);
    for (const Node* move : weights.moves) sum.moves.push_back(*move);
    sums_.push_back(std::move(sum));
  }

  void add_matmul(const Node& node) {
    const std::size_t operand = weights_[node.inputs[0]].reader != nullptr ? 0 : 1;
    if (weights_[node.inputs[operand]].reader == nullptr) return;
    const Index last = std::ssize(shape_of(node.inputs[operand])) - 1;
    const bool is_along_last = node.attrs.flag(operand == 0 ? "transpose_x" : "transpose_y") == (operand == 1);
    add(node, operand, node.outputs[0], {is_along_last || last == 0 ? last : last - 1});
  }

  bool has_one_key(const Node& reader) const {
    const Shape& scores = shape_of(reader.inputs[0]);
    if (reader.op != "softmax" || scores.empty()) return false;
    return scores[(reader.attrs.integer("axis") + std::ssize(scores)) % std::ssize(scores)] == 1;
  }

  // Without a sum, this is what einsum makes of a product over one key.
  void add_mul(const Node& mul, const Node* sum) {
    const std::size_t operand = weights_[mul.inputs[0]].reader != nullptr ? 0 : 1;
    const Node* reader = weights_[mul.inputs[operand]].reader;
    const Shape& weights = shape_of(mul.inputs[operand]);
    const Shape& terms = shape_of(mul.outputs[0]);
    if (reader == nullptr || weights.size() != terms.size()) return;
    if (has_one_key(*reader)) {
      if (sum == nullptr) add(mul, operand, mul.outputs[0], {});
    } else if (sum != nullptr && !sum->attrs.is_null("axes") && !weights.empty() &&
               (count_of(terms) > count_of(weights) || weights.back() == 1)) {
      Shape axes = sum->attrs.integers("axes");
      for (Index& axis : axes) axis = (axis + std::ssize(terms)) % std::ssize(terms);
      add(mul, operand, sum->outputs[0], axes);
    }
  }

  const Graph& graph_;
  std::vector<const Node*> producers_;
  std::vector<Weights> weights_;
  ValueIds last_product_;
  std::set<ValueId> normalised_;  // the outputs of readers whose weights are added up
  std::vector<WeightedSum> sums_;
};

}  // namespace

std::vector<WeightedSum> weighted_sums(const Graph& graph) { return WeightFinder(graph).find(); }

}  // namespace opvet

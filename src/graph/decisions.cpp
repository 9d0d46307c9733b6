#include "graph/decisions.hpp"

#include <algorithm>
#include <cmath>

#include "graph/op.hpp"
#include "graph/sameness.hpp"

namespace opvet {
namespace {

bool is_decision(const Graph& graph, const Node& node) {
  const Op* op = op_of(node);
  return op != nullptr && op->decides && op->decides(signature_of(graph, node));
}

}  // namespace

bool has_decisions(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_decision(graph, node); });
}

std::map<ValueId, DecisionKin> kin_of_decisions(const Graph& graph) {
  const ValueIds twins = first_twins(graph);
  const auto twin_of = [&](ValueId value) { return value == kAbsent ? kAbsent : twins[value]; };
  std::map<ValueIds, std::vector<const Node*>> on_quantity;
  for (const Node& node : graph.nodes) {
    if (!is_decision(graph, node)) continue;
    ValueIds inputs = node.inputs;
    std::ranges::transform(inputs, inputs.begin(), twin_of);
    std::ranges::sort(inputs);
    on_quantity[inputs].push_back(&node);
  }
  std::map<ValueId, DecisionKin> kin;
  for (const auto& [inputs, nodes] : on_quantity) {
    const Node& first = *nodes.front();
    const bool is_shared = std::ranges::any_of(
        nodes, [&](const Node* node) { return twin_of(node->outputs.back()) != first.outputs.back(); });
    for (const Node* node : nodes) {
      kin[node->outputs.back()] = {.first_twin = twin_of(node->outputs.back()),
                                   .first_on_quantity = first.outputs.back(),
                                   .shares_quantity = is_shared,
                                   .is_swapped = twin_of(node->inputs[0]) != twin_of(first.inputs[0])};
    }
  }
  return kin;
}

std::vector<bool> values_summed_into_decisions(const Graph& graph) {
  struct Uses {
    bool is_decided_on = false;
    bool is_summed_first = false;
    bool is_index = false;  // with no sum on the way
  };
  std::vector<Uses> uses(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Op* op = op_of(*node);
    if (op == nullptr) continue;
    const bool is_sum = op->is_sum || op->factors > 0;
    const bool decides = is_decision(graph, *node);
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i] == kAbsent) continue;
      Uses& input = uses[node->inputs[i]];
      input.is_decided_on |= decides;
      input.is_index |= op->operand(i).dtype == DType::int64;
      for (const ValueId output : node->outputs) {
        input.is_decided_on |= uses[output].is_decided_on;
        input.is_summed_first |= is_sum ? uses[output].is_decided_on : uses[output].is_summed_first;
        input.is_index |= !is_sum && uses[output].is_index;
      }
    }
  }
  const ValueIds twins = first_twins(graph);
  for (std::size_t value = 0; value < uses.size(); ++value) uses[twins[value]].is_index |= uses[value].is_index;
  std::vector<bool> found(uses.size());
  for (std::size_t value = 0; value < uses.size(); ++value)
    found[value] = uses[value].is_summed_first && !uses[twins[value]].is_index;
  return found;
}

std::map<ValueId, Tensor> decisions_in(const Graph& graph, const Tensors& results) {
  if (!has_decisions(graph)) return {};
  std::map<ValueId, Tensor> shown;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] && results[i].count() == count_of(graph.type_of(graph.results[i]).shape))
      shown[graph.results[i]] = results[i].cast(DType::float64).clone();
  }
  std::map<ValueId, Tensor> decisions;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto output = shown.find(node->outputs.back());
    if (output == shown.end() || op_of(*node) == nullptr) continue;
    if (is_decision(graph, *node)) decisions.insert(*output);
    if (!op_of(*node)->sources) continue;
    Tensor& input = shown[node->inputs[0]];
    if (!input) input = Tensor::filled(DType::float64, graph.type_of(node->inputs[0]).shape, kNaN);
    const std::vector<Index> sources = op_of(*node)->sources(signature_of(graph, *node));
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const double value = output->second.entries<double>()[i];
      if (!std::isnan(value)) input.entries<double>()[sources[i]] = value;
    }
  }
  return decisions;
}

}  // namespace opvet

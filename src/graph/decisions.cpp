#include "graph/decisions.hpp"

#include <algorithm>
#include <cmath>

#include "graph/op.hpp"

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

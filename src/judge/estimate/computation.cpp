#include "judge/estimate/computation.hpp"

#include <algorithm>

namespace opvet {
namespace {

void add_vector_jacobian_product(Graph& graph, const Tensors& cotangents, const Places& wrt) {
  ValueIds of;
  ValueIds given;
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    if (!cotangents[i]) continue;
    of.push_back(graph.results[i]);
    given.push_back(graph.add_input(graph.name_of(of.back()), cotangents[i].type()));
  }
  ValueIds targets;
  for (const std::size_t place : wrt) targets.push_back(graph.inputs[place]);
  graph.results = graph.add_gradient(of, given, targets);
}

}  // namespace

const Graph* Computation::oracle_graph() const {
  if (!is_user_op) return &graph;
  return definition ? &*definition : nullptr;
}

Computation differentiated(const Computation& computation, const Tensors& cotangents, const Places& wrt) {
  Computation derivative = computation;
  add_vector_jacobian_product(derivative.graph, cotangents, wrt);
  if (derivative.definition) add_vector_jacobian_product(*derivative.definition, cotangents, wrt);
  for (const Tensor& cotangent : cotangents) {
    if (cotangent) derivative.inputs.push_back(cotangent);
  }
  ++derivative.order;
  return derivative;
}

Computation differentiated_forward(const Computation& computation, const Places& results, std::size_t input,
                                   const Tensor& direction) {
  const auto add_product = [&](Graph& graph) {
    ValueIds of;
    for (const std::size_t result : results) of.push_back(graph.results[result]);
    const ValueId moved = graph.inputs[input];
    graph.results = graph.add_tangent(of, moved, graph.add_input("d_" + graph.name_of(moved), direction.type()));
  };
  Computation derivative = computation;
  add_product(derivative.graph);
  if (derivative.definition) add_product(*derivative.definition);
  derivative.inputs.push_back(direction);
  ++derivative.order;
  return derivative;
}

Computation in_dtype(const Computation& computation, DType dtype) {
  Computation wide{
      with_float_dtype(computation.graph, dtype), {}, computation.is_user_op, computation.inputs, computation.order};
  if (computation.definition) wide.definition = with_float_dtype(*computation.definition, dtype);
  for (Tensor& input : wide.inputs)
    input = (is_float(input.dtype()) ? input.cast(dtype) : input).with_layout(Layout::contiguous);
  return wide;
}

bool is_all_float64(const Graph& graph) {
  return std::ranges::none_of(graph.values, [](const Value& value) {
    return value.type && is_float(value.type->dtype) && value.type->dtype != DType::float64;
  });
}

Tensors packed(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.with_layout(Layout::contiguous);
  return tensors;
}

bool is_packed(const Tensors& tensors) {
  return std::ranges::all_of(tensors, [](const Tensor& tensor) { return tensor.layout() == Layout::contiguous; });
}

Tensors as_doubles(Tensors tensors) {
  for (Tensor& tensor : tensors) {
    if (tensor) tensor = tensor.cast(DType::float64);
  }
  return tensors;
}

}  // namespace opvet

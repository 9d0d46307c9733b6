#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace opvet {

using Places = std::vector<std::size_t>;  // in a graph's inputs or results

// A graph and its inputs, as a check runs them on a device.
struct Computation {
  Graph graph;
  std::optional<Graph> definition;  // of a user's own op: the same function in catalogue ops
  bool is_user_op = false;
  Tensors inputs;
  int order = 0;  // how many times it is differentiated

  // Null for a user's own op without a definition.
  const Graph* oracle_graph() const;
  const std::string& result_name(std::size_t result) const { return graph.name_of(graph.results[result]); }
};

// The vector-Jacobian product with one cotangent a result, absent for a result that is left out. Cotangents become
// further inputs, each named as its result.
Computation differentiated(const Computation& computation, const Tensors& cotangents, const Places& wrt);

// The Jacobian-vector product of these results, along a direction of one input. That becomes a further input.
Computation differentiated_forward(const Computation& computation, const Places& results, std::size_t input,
                                   const Tensor& direction);

// With every float in `dtype`, and packed.
Computation in_dtype(const Computation& computation, DType dtype);
// Whether every float value is.
bool is_all_float64(const Graph& graph);

// Each in the contiguous layout.
Tensors packed(Tensors tensors);
bool is_packed(const Tensors& tensors);

// Each as float64; an absent one stays absent.
Tensors as_doubles(Tensors tensors);

}  // namespace opvet

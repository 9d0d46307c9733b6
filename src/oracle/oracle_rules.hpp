#pragma once

#include <algorithm>

#include "graph/op.hpp"

// What all ways to run a graph through its oracles have in common.
namespace opvet {

// From this size on, a double does not tell neighbouring integers apart.
inline constexpr double kLeastWideInteger = 0x1p53;

// The rms of 16 values of ξ is 1.04 ± 0.07.
inline constexpr double kLeastRmsOfNoise = 0.75;

// A node computes in the dtype of its first float output. A comparison has none, and computes in that of its inputs.
inline DType working_dtype(const Graph& graph, const Node& node, const Signature& signature) {
  for (const ValueId output : node.outputs) {
    if (is_float(graph.type_of(output).dtype)) return graph.type_of(output).dtype;
  }
  return signature.float_dtype();
}

// Such a graph needs long double.
inline bool has_float64(const Graph& graph) {
  return std::ranges::any_of(graph.values, [](const Value& value) { return value.type->dtype == DType::float64; });
}

}  // namespace opvet

#pragma once

#include "graph/var.hpp"
#include "rounding/softmax_weights.hpp"

// Tensor cores take half and float8 operands, so a fused kernel may narrow those that its formula has widened. Flash
// attention does so with its weights, and in its backward with the gradient of its scores.
namespace opvet {

// x, which a kernel may round to this type.
Var may_round(Var x, DType to);

struct NarrowProduct {
  std::optional<DType> half;  // to which a kernel may round the operands, also in the op's derivatives
  DType operands;             // in which matrix units may get them
};

// By the first output of the op.
using NarrowProducts = std::map<ValueId, NarrowProduct>;

// Those whose operands all come from half values, or from quantised ones, or fit a half type as they are.
NarrowProducts narrow_products(const Graph& formula, const std::vector<WeightedSum>& sums, bool has_matrix_units);

// Lets the products of a lowered graph round their operands, and notes their type.
Graph with_narrow_operands(const Graph& lowered, const NarrowProducts& products);

// A product to which something is added may start from that, so that matrix units cut its terms at that size.
Graph with_starts_of_products(const Graph& lowered);

}  // namespace opvet

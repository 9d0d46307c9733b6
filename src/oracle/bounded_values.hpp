#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "rounding/rounding_model.hpp"

namespace opvet {

// Its tensors are float64.
struct BoundedValue {
  Tensor exact;
  Tensor least_deviation;  // a lower bound of the σ that the oracle's samples would give
  bool is_rounded;         // false also where the errors that lead to it were left out
};

struct BoundedRun {
  std::vector<BoundedValue> results;
  Tensors kept;
};

// The results of a graph that is lowered to oracles, from one pass without a sample. `model` has a screened_unit.
// Nothing where only the oracle can tell: for decisions, float64, wide integers and results that are no floats.
// It also keeps the values `kept`, which must lead to a result. Throws OpError.
std::optional<BoundedRun> bounded_run(const Graph& lowered, const Tensors& inputs, const RoundingModel& model,
                                      const ValueIds& kept = {});

}  // namespace opvet

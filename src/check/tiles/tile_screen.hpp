#pragma once

#include "check/tiles/tiled_computation.hpp"

// A first look at a tile, by a lower bound of the allowed error. It can pass an entry, but never fail one.
namespace opvet {

// One result within one tile. Its tensors are float64.
struct TileResult {
  std::size_t value;  // among the plan's
  DType dtype;
  Tensor actual;
  Tensor expected;
  Tensor allowed;
  std::vector<Index> open;  // the entries that have not passed
};

// How results are judged, where that is not by their σ.
struct FixedAllowance {
  std::optional<Bound> bound;
  std::optional<double> max_ulp;
};

// Fills in all but `actual`.
void screen_tile(Oracle& oracle, const RoundingModel& model, const FixedAllowance& fixed,
                 std::vector<TileResult>& results);

}  // namespace opvet

#pragma once

#include "judge/compare/compare.hpp"
#include "judge/tiles/tiled_computation.hpp"

// A first look at a tile, by a lower bound of the allowed error. It can pass an entry, but never fail one.
namespace opvet {

// One result within one tile. Its tensors are float64.
struct TileResult {
  std::size_t value;  // among the plan's
  DType dtype;
  Tensor actual;
  Tensor integers;  // the same with all 64 bits, for an int64 result
  double rms = 0;   // of the whole of `actual`, where a contract needs it
  Tensor expected;
  Tensor allowed;
  std::vector<Index> open;  // the entries that have not passed
  // Of the entries that the full model has judged.
  UndecidedCounts undecided;
  Visibility visibility = Visibility::zero;
};

// How results are judged, where that is not by their σ.
struct FixedAllowance {
  std::optional<Bound> bound;
  std::optional<double> max_ulp;
};

// Fills in all but `actual`, `integers` and `rms`.
void screen_tile(Oracle& oracle, const RoundingModel& model, const FixedAllowance& fixed,
                 std::vector<TileResult>& results);

}  // namespace opvet

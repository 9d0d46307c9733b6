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
  Expected stored;  // without values where the oracle's are expected
  double rms = 0;   // of the whole of `actual`, where a contract needs it
  Tensor expected;
  Tensor allowed;
  std::vector<Index> open;  // the entries that have not passed
  // Of the entries that the full model has judged.
  bool has_mismatch = false;
  UndecidedCounts undecided;
  Visibility visibility = Visibility::zero;
};

// How results are judged, where that is not by their σ.
struct FixedAllowance {
  bool is_set() const { return bound || max_ulp; }

  std::optional<Bound> bound;
  std::optional<double> max_ulp;
};

using TileResults = std::vector<TileResult>;

// Each of these fills in `expected`, `allowed` and `open`.
struct TileScreen {
  // False, with nothing filled in, where the tile has no bounds without samples.
  bool by_bounds(const BoundedTile& tile, TileResults& results) const;
  // Goes on from the bounds, where those are there. It takes samples as long as they are worth their cost.
  void by_samples(const Tile& tile, TileResults& results, const std::function<bool()>& is_worth_a_sample) const;

  const TiledComputation& tiled;
  FixedAllowance fixed;
};

}  // namespace opvet

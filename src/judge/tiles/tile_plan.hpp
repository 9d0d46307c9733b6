#pragma once

#include "judge/tiles/key_axis.hpp"

// Chooses the tiles of a lowered graph's values. It goes by shapes alone, so no verdict depends on the machine.
namespace opvet {

// The entries of all values of one tile. With their errors and a sample they take 24 bytes each, on each thread.
inline constexpr double kMostEntriesOfTile = 0x1p22;

// Of values that have one shape.
struct TilePlan {
  Index tile_count() const;
  Box tile(Index number) const;
  // In entries that the oracle computes.
  double cost_of(const Box& tile) const;
  // Those of its largest tile, or of a shared value's.
  double most_entries() const;

  ValueIds values;
  Shape shape;
  TileGraph graph;
  Shape tile_shape;
  std::vector<TilePlan> shared;  // of the values that its tiles share
  std::optional<KeyAxis> keys;
};

// One plan for each group of these values. Its tiles have up to `most_entries`, where the ops allow that.
std::vector<TilePlan> plan_tiles(const Graph& lowered, const ValueIds& values, double most_entries);

// The same values, cut along each further axis that makes the least tile cheaper. It serves for a look at a few
// entries.
TilePlan with_finest_cuts(const Graph& lowered, TilePlan plan);

}  // namespace opvet

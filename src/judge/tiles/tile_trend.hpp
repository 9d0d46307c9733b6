#pragma once

#include "judge/compare/whole_tensor.hpp"
#include "judge/tiles/tile_screen.hpp"

namespace opvet {

// The test of a whole tensor, on some evenly spaced tiles of one result. `add` is safe from any thread.
class TileTrend {
 public:
  // `widening` is as in TrendSetting.
  TileTrend(const TilePlan& plan, std::size_t value, double widening);

  void add(Index number, const TileResult& part);
  // Once all tiles have passed.
  void judge(TiledComputation& tiled, DType dtype, CheckResult& verdict) const;

 private:
  struct Part {
    PassedEntries entries;
    std::vector<Index> places;  // within the tile
  };

  RightErrors right_errors(TiledComputation& tiled) const;
  void raise_to_whole_model(TiledComputation& tiled, std::vector<double>& allowed) const;

  const TilePlan& plan_;
  std::size_t value_;  // among the plan's
  double widening_;
  std::map<Index, Part> parts_;  // by the number of the tile
};

}  // namespace opvet

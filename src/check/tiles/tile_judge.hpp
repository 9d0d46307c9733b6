#pragma once

#include "check/tiles/tiled_computation.hpp"

namespace opvet {

struct TiledVerdicts {
  Verdicts verdicts;             // by result; a blank one where `actual` has none
  bool has_excused_tie = false;  // a derivative differs from the oracle's at a kink or a tie
};

// Compares a device's results with the oracle's at every entry, in memory that does not grow with them. Throws OpError.
TiledVerdicts judge_in_tiles(Trial& trial, const Computation& computation, const Tiling& tiling, const Tensors& actual,
                             std::optional<Bound> bound);

}  // namespace opvet

#pragma once

#include "judge/tiles/doubtful_ties.hpp"
#include "judge/tiles/tiled_computation.hpp"

namespace opvet {

struct TiledVerdicts {
  Verdicts verdicts;            // by result; a blank one where `actual` has none
  bool has_shared_tie = false;  // its members lie in several tiles, so what depends on it is undecided
};

// For a gradient. Entries at a kink or a tie pass in the tiles, and those in doubt are noted.
struct TieNotes {
  Places wrt;  // by result
  DoubtfulTies* doubts = nullptr;
};

// Values from a reference file, which stand in for the oracle's. The allowed errors are still the oracle's.
struct StoredResults {
  Tensors values;  // by result, in the file's dtype; absent or empty where it has none
  std::string source;
};

// Compares a kernel's results with the oracle's at every entry, in memory that does not grow with them. Throws OpError
// and Interrupted.
TiledVerdicts judge_tiles(TiledComputation& tiled, const Tensors& actual, std::optional<Bound> bound,
                          const TieNotes& ties, const StoredResults& stored = {});

}  // namespace opvet

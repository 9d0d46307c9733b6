#pragma once

#include "check/trial/trial.hpp"
#include "judge/tiles/doubtful_ties.hpp"
#include "judge/tiles/tiled_computation.hpp"

namespace opvet {

// The least part of a forward that holds some tied entries and all results that depend on them, as one channel of a
// pool does. Finite differences of it cost little, however large the case is.
struct TieSlice {
  // Nothing where the ops allow no such cut. `wrt` is by TiedEntry::result.
  static std::optional<TieSlice> create(const TiledComputation& forward, const Tensors& cotangents, const Places& wrt,
                                        const TiedEntries& entries);

  // Where an input of the slice lies in one of the case's.
  struct InputPart {
    std::size_t place;  // among the slice's inputs
    Shape whole;        // which may differ from the input's by a reshape
    Box box;

    Index entry_in_part(Index entry_in_whole) const;
    Index entry_in_whole(Index entry_in_part) const;
  };

  Computation computation;
  Tensors cotangents;
  std::map<std::size_t, InputPart> parts;  // by TiedEntry::result
};

}  // namespace opvet

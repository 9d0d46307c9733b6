#pragma once

#include "check/tiles/large_case.hpp"
#include "judge/tiles/tile_judge.hpp"

// The steps that a large case's output and gradient have in common.
namespace opvet {

// Tiles stand in for the oracle and a reference file, and not for a baseline.
bool may_judge_in_tiles(const Trial& trial);
std::optional<Tiling> tiling_of(const Trial& trial, const Computation& computation);

TiledComputation tiles_of(Trial& trial, const Computation& computation, const Tiling& tiling);
// While the worker makes the call, this process works out the values that the tiles share.
void share_beside_call(TiledComputation& tiled, const std::function<void()>& call);

// `stored` has the reference file's values, where those are expected. Throws DeviceFailure.
TiledVerdicts judge_in_tiles(Trial& trial, TiledComputation& tiled, const Tensors& actual, std::optional<Bound> bound,
                             const TieNotes& ties = {}, const Tensors& stored = {});

// Only the whole model knows the members of a tie that spans tiles, and how far a long sum in order may drift.
bool needs_usual_check(Trial& trial, const Tiling& tiling, const TiledVerdicts& found);

// The worker makes the guard's call while this process judges the first one.
TiledVerdicts judge_beside_guard(Trial& trial, const Computation& computation, const Tensors& first,
                                 const std::function<TiledVerdicts()>& judge, const std::function<void()>& guard);

}  // namespace opvet

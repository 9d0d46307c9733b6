#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "graph/op.hpp"

namespace opvet {

class Device;

// One entry of one input, moved by `step`.
struct Move {
  std::int32_t input;  // its place in the graph's inputs
  Index entry;
  double step;
};

// Each direction is the moves that are made together.
using Directions = std::span<const std::vector<Move>>;

// What to do with one result of the graph. Changes are taken entry by entry, then weighted, then summed into slots.
struct Projection {
  Tensor weights;  // float64; absent for a result that is left out. An entry of weight 0 is left out, even if NaN
  Tensor slots;    // int64, the slot of each entry; absent where all go to slot 0
  // Where set, each evaluation's vectors first take the signs that bring them nearest to `anchor` (float64).
  // The first result with vectors decides the signs of all; see align_signs.
  Vectors vectors = Vectors::none;
  Tensor anchor;
};

// Evaluates F at x + k·d for each direction d: k = ±1, and ±2 as well with `extrapolate`.
struct DifferenceRequest {
  Graph graph;
  Tensors inputs;                       // contiguous; a moved entry is rounded to its input's dtype
  std::vector<Projection> projections;  // one a result
  Index slot_count = 1;
  std::vector<std::vector<Move>> directions;
  bool extrapolate = false;
  bool may_give_up = false;  // the device may throw OutOfTime
};

// With f(k) = F(x + k·d) − F(x) for each entry, and Σ over the slot's entries with their weights w:
struct Difference {
  double near = 0;  // Σ w (f(1) − f(−1)) / 2
  double far = 0;   // Σ w (f(2) − f(−2)) / 4, with `extrapolate`
  double jump = 0;  // Σ |w (2(f(1) + f(−1)) − (f(2) + f(−2)) / 2)|, with `extrapolate`: the jump in slope at a kink
};

// By direction, then slot. All NaN for a direction in which the kernel refuses a moved input.
using Differences = std::vector<Difference>;

// By a loop over device.run.
Differences differences_by_loop(Device& device, const DifferenceRequest& request);

// By evaluating many moved copies at once along a new leading axis, so that only the sums leave the device.
// The device must have the built-in kernels. Graphs that cannot be batched go to the loop.
Differences differences_in_batches(Device& device, const DifferenceRequest& request);

}  // namespace opvet

#pragma once

#include <atomic>
#include <mutex>

#include "base/watcher.hpp"
#include "judge/estimate/oracle_estimate.hpp"
#include "judge/tiles/tile_plan.hpp"
#include "oracle/bounded_values.hpp"

namespace opvet {

// The lowered graph of a computation, and the tiles of its results.
struct Tiling {
  // It aims at tiles of `most_entries`. Nothing where the ops leave one far larger than kMostEntriesOfTile. Results
  // without entries get no tiles.
  static std::optional<Tiling> create(const Graph& graph, const RoundingModel& model,
                                      double most_entries = kMostEntriesOfTile);

  // A reshape of an input is an input of its own here, and a result is the value before its last reshapes. Neither
  // changes the order of entries, and either could stand in the way of a cut.
  Graph lowered;
  Places source_of_input;  // among the computation's
  std::vector<TilePlan> plans;
  bool has_split_sums = false;  // see with_sums_in_two_steps
};

// One tile, as a computation of its own. Its results are the plan's values.
struct Tile {
  Computation computation;
  OracleSetting setting;  // with its part of what the kernel has shown
};

// A tile as the screen sees it: without the blocks that a mask hides, where it has bounds.
struct BoundedTile {
  Tile tile;
  std::optional<std::vector<BoundedValue>> values;
};

// How well the σ of shared values is known. Each takes several times as long as the one before.
enum class SharedErrors : std::uint8_t {
  bounded,   // a lower bound, without samples where the ops allow that
  screened,  // a closer one, from the screen's samples
  complete,
};

// Makes the tiles of a computation. Safe from any thread, but for `share`.
class TiledComputation {
 public:
  TiledComputation(const Computation& computation, const Tiling& tiling, const OracleSetting& setting,
                   const Watcher& watcher);

  const Computation& computation() const { return computation_; }
  const Tiling& tiling() const { return tiling_; }
  const RoundingModel& model() const { return setting_.model; }
  const std::string& source() const { return setting_.source; }

  // Works out the values that the plan's tiles share.
  void share(const TilePlan& plan, SharedErrors errors);
  bool has_shared_tie() const { return has_shared_tie_; }

  Tile tile(const TilePlan& plan, const Box& box) const { return tile_within(plan, box, nullptr); }
  // Unless it `needs_bounds`, they are worked out only where that shows that blocks may be left out.
  BoundedTile bounded_tile(const TilePlan& plan, const Box& box, bool needs_bounds = true) const;
  // Its σ is a lower bound, which is several times cheaper.
  std::unique_ptr<Oracle> screening_oracle(const Tile& tile) const;

  // Calls work(number) for each of so many tiles, on all threads. Throws Interrupted.
  void for_each_tile(Index count, const std::function<void(Index)>& work) const;

 private:
  struct Shared {
    Tensor value;
    Tensor deviation;
    SharedErrors errors = SharedErrors::bounded;
  };

  const Tensor& whole_of(ValueId source) const;
  ValueRange whole_range_of(ValueId source) const;
  Tile tile_within(const TilePlan& plan, const Box& box, const KeyAxis::Blocks* blocks) const;
  void put_shared(ValueId value, const Box& box, const Tensor& exact, const Tensor& deviation);
  void share_tile(const TilePlan& plan, const Box& box, SharedErrors errors);

  const Computation& computation_;
  const Tiling& tiling_;
  OracleSetting setting_;
  const Watcher& watcher_;
  RoundingModel screening_model_;
  std::vector<bool> is_positive_;      // by value
  std::map<ValueId, Tensor> tensors_;  // of the inputs and the constants
  std::map<ValueId, Shared> shared_;
  mutable std::mutex mutex_of_ranges_;
  mutable std::map<ValueId, ValueRange> ranges_;  // of those sources that were asked for
  std::atomic<bool> has_shared_tie_ = false;
};

}  // namespace opvet

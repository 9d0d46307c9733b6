#pragma once

#include <mutex>
#include <set>

#include "judge/compare/excess.hpp"
#include "judge/tiles/tile_trend.hpp"
#include "judge/verdict/tally.hpp"

namespace opvet {

// An entry that has passed the screen, with the share of the screen's bound that it has used.
struct CloseEntry {
  double ratio;
  Shape index;  // in the plan's shape

  bool operator<(const CloseEntry& other) const { return std::tie(other.ratio, index) < std::tie(ratio, other.index); }
};

// The verdict on one result, from its tiles in any order. `add` and `note_ratio` are safe from any thread.
class TileTally {
 public:
  TileTally(const Tensor& actual, bool measures_ulp)
      : tally_(actual.shape()), dtype_(actual.dtype()), measures_ulp_(measures_ulp && is_float(dtype_)) {}

  // `shape` is that of the plan, which has the result's entries in the same order.
  void add(const Shape& shape, const Box& box, const TileResult& part);
  // The worst entries of the few worst tiles, the worst first.
  const std::set<CloseEntry>& closest_entries() const { return closest_; }
  // Of entries that the whole model has passed. The largest stands for a pass, in place of the screen's.
  void note_ratio(double ratio);

  CheckResult result(std::optional<Bound> bound) const;

  std::optional<double> resolution;
  std::optional<TileTrend> trend;  // where the whole tensor is tested

 private:
  Visibility visibility_of_part(const TileResult& part) const;
  void keep_if_close(const Box& box, const TileResult& part, double ratio);

  std::mutex mutex_;
  Tally tally_;
  DType dtype_;
  bool measures_ulp_;
  Visibility visibility_ = Visibility::zero;
  std::optional<double> ulp_;
  Excess excess_;
  UndecidedCounts undecided_;
  std::set<CloseEntry> closest_;
  std::optional<double> whole_ratio_;
};

}  // namespace opvet

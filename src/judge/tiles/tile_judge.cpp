#include "judge/tiles/tile_judge.hpp"

#include <fmt/format.h>

#include <mutex>
#include <set>

#include "judge/compare/compare.hpp"
#include "judge/compare/excess.hpp"
#include "judge/tiles/tile_trend.hpp"
#include "judge/verdict/tally.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

// The verdict on one result, from its tiles in any order. Safe from any thread.
class TileTally {
 public:
  TileTally(const Tensor& actual, bool measures_ulp)
      : tally_(actual.shape()), dtype_(actual.dtype()), measures_ulp_(measures_ulp && is_float(dtype_)) {}

  // `shape` is that of the plan, which has the result's entries in the same order.
  void add(const Shape& shape, const Box& box, const TileResult& part) {
    const std::span actual = part.actual.entries<double>();
    const std::span expected = part.expected.entries<double>();
    const std::span allowed = part.allowed.entries<double>();
    const Visibility visibility = visibility_of_part(part);
    const auto ulp = measures_ulp_ ? worst_ulp(part.actual, part.expected, part.allowed, dtype_) : std::nullopt;
    const Excess excess = part.open.empty() ? Excess() : excess_of(part.actual, part.expected, part.allowed, dtype_);
    Tally own = tally_.blank();
    for_each_run(shape, box, [&](Index in_whole, Index in_part, Index length) {
      own.add_at(in_whole, actual.subspan(in_part, length), expected.subspan(in_part, length),
                 allowed.subspan(in_part, length));
    });
    const std::lock_guard lock(mutex_);
    tally_.include(own);
    visibility_ = std::max(visibility_, visibility);
    ulp_ = std::max(ulp_, ulp);
    excess_.include(excess);
    undecided_ += part.undecided;
  }

  CheckResult result(std::optional<Bound> bound) const {
    CheckResult verdict = tally_.result();
    verdict.resolution = resolution;
    verdict.ulp = ulp_;
    verdict.undecided_by = undecided_;
    if (is_failure(verdict.status)) verdict.excess = excess_;
    doubt_blind_pass(verdict, visibility_, bound, dtype_);
    return verdict;
  }

  std::optional<double> resolution;
  std::optional<TileTrend> trend;  // where the whole tensor is tested

 private:
  // The full model has seen each entry that is undecided, and has left its own answer in the part.
  Visibility visibility_of_part(const TileResult& part) const {
    constexpr double kShareOfTrueZero = 0x1p-24;  // of the allowed error, as the oracle's own errors are
    Visibility visibility = part.visibility;
    for (Index i = 0; i < part.allowed.count() && visibility != Visibility::seen; ++i) {
      const double allowed = part.allowed.entries<double>()[i];
      if (std::isfinite(allowed))
        visibility =
            std::max(visibility, visibility_of(part.expected.entries<double>()[i], allowed, kShareOfTrueZero, dtype_));
    }
    return visibility;
  }

  std::mutex mutex_;
  Tally tally_;
  DType dtype_;
  bool measures_ulp_;
  Visibility visibility_ = Visibility::zero;
  std::optional<double> ulp_;
  Excess excess_;
  UndecidedCounts undecided_;
};

// An entry passes the screen, or else the full model in a small part of its tile. Where shared values have a part in
// it, it fails only once their σ is complete too.
class PlanJudge {
 public:
  PlanJudge(TiledComputation& tiled, const TilePlan& plan, FixedAllowance fixed, const TieNotes& ties)
      : tiled_(tiled), plan_(plan), fixed_(fixed), ties_(ties) {}

  void add_result(std::size_t place, std::size_t value, const Tensor& actual, TileTally& tally) {
    const bool needs_rms = tiled_.model().leniency.extra_rms > 0 && is_float(actual.dtype());
    results_.push_back({place, value, actual.reshaped(plan_.shape), &tally, needs_rms ? root_mean_square(actual) : 0});
    if (!fixed_.bound && !fixed_.max_ulp && is_float(actual.dtype()) &&
        has_half_value(*tiled_.computation().oracle_graph()))
      tally.trend.emplace(plan_, value);
  }

  void judge() {
    if (results_.empty()) return;
    tiled_.share(plan_, false);
    std::vector<char> is_put_off(plan_.tile_count());
    tiled_.for_each_tile(plan_.tile_count(), [&](Index number) {
      is_put_off[number] = judge_tile(number, plan_.shared.empty() || fixed_.bound) ? 0 : 1;
    });
    if (std::ranges::count(is_put_off, 1) > 0) {
      tiled_.share(plan_, true);
      tiled_.for_each_tile(plan_.tile_count(), [&](Index number) {
        if (is_put_off[number] != 0) judge_tile(number, true);
      });
    }
    measure_resolution();
  }

 private:
  struct Result {
    std::size_t place;  // among the computation's results
    std::size_t value;  // among the plan's
    Tensor actual;
    TileTally* tally;
    double rms;  // only where a contract needs it
  };

  // False, with nothing counted, where an entry fails and may not yet.
  bool judge_tile(Index number, bool may_fail) {
    const Box box = plan_.tile(number);
    std::vector<TileResult> parts;
    parts.reserve(results_.size());
    for (const Result& result : results_) {
      const Tensor actual = part_of(result.actual, box);
      parts.push_back({.value = result.value,
                       .dtype = actual.dtype(),
                       .actual = actual.cast(DType::float64),
                       .integers = is_wide_integer(actual.dtype()) ? actual : Tensor(),
                       .rms = result.rms});
    }
    screen_tile(*tiled_.screening_oracle(tiled_.tile(plan_, box)), tiled_.model(), fixed_, parts);
    for (const Box& inner : boxes_of_open_entries(box, parts)) {
      if (!judge_fully(box, inner, parts) && !may_fail) return false;
    }
    for (std::size_t i = 0; i < parts.size(); ++i) {
      TileTally& tally = *results_[i].tally;
      tally.add(plan_.shape, box, parts[i]);
      if (tally.trend) tally.trend->add(number, parts[i]);
    }
    return true;
  }

  // Within the tile: the least tiles that hold them, or all of it where that costs less.
  std::vector<Box> boxes_of_open_entries(const Box& box, const std::vector<TileResult>& parts) const {
    if (std::ranges::all_of(parts, [](const TileResult& part) { return part.open.empty(); })) return {};
    const Shape& least = plan_.graph.least_tile();
    const double most = plan_.cost_of(box) / plan_.cost_of({box.start, least});
    std::set<Shape> starts;
    for (const TileResult& part : parts) {
      for (const Index entry : part.open) {
        Shape start = unravel(entry, box.size);
        for (std::size_t axis = 0; axis < start.size(); ++axis) start[axis] -= start[axis] % least[axis];
        starts.insert(start);
        if (static_cast<double>(starts.size()) > most) return {{Shape(least.size()), box.size}};
      }
    }
    std::vector<Box> boxes;
    boxes.reserve(starts.size());
    for (const Shape& start : starts) boxes.push_back({start, least});
    return boxes;
  }

  // Replaces the screen's expected and allowed values within `inner`. False where an entry there fails.
  bool judge_fully(const Box& box, const Box& inner, std::vector<TileResult>& parts) {
    Box in_whole = inner;
    std::ranges::transform(inner.start, box.start, in_whole.start.begin(), std::plus());
    const Tile tile = tiled_.tile(plan_, in_whole);
    const std::unique_ptr<Estimate> estimate = oracle_estimate(tile.computation, tile.setting);
    bool has_passed = true;
    bool has_excused_tie = false;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      TileResult& part = parts[i];
      if (part.open.empty()) continue;
      const auto keep = [&](const Tensor& expected, const Tensor& allowed) {
        put_part(part.expected, inner, expected);
        put_part(part.allowed, inner, allowed);
      };
      const Comparer compare{.estimate = *estimate,
                             .result = part.value,
                             .dtype = part.dtype,
                             .bound = fixed_.bound,
                             .max_ulp = fixed_.max_ulp,
                             .leniency = tiled_.model().leniency,
                             .rms = part.rms,
                             .on_tally = keep};
      const Tensor actual = part_of(results_[i].actual, in_whole);
      const Expected expected = estimated_values(*estimate, part.value);
      Comparison comparison = compare(actual, expected);
      if (const std::size_t mismatches = comparison.mismatches.size(); mismatches > 0 && ties_.doubts != nullptr) {
        comparison = compare(actual, expected, estimate->marked(Mark::tie, part.value));
        has_excused_tie |= comparison.mismatches.size() < mismatches;
      }
      has_passed &= comparison.mismatches.empty();
      part.visibility = std::max(part.visibility, comparison.visibility);
      part.undecided += comparison.verdict.undecided_by;
    }
    if (has_excused_tie) ties_.doubts->add(tied_entries(*estimate, in_whole));
    return has_passed;
  }

  TiedEntries tied_entries(Estimate& estimate, const Box& box) const {
    TiedEntries entries;
    for (const Result& result : results_) {
      const std::vector<bool> is_tied = estimate.marked(Mark::tie, result.value);
      const Tensor input = tiled_.computation().inputs[ties_.wrt[result.place]].reshaped(plan_.shape);
      const std::vector<double> points = part_of(input, box).values();
      const std::vector<double> actual = part_of(result.actual, box).values();
      const Tensor expected = estimate.value(result.value);
      const Tensor allowed = likely_allowance(estimate, result.value, expected, fixed_.bound);
      for_each_run(plan_.shape, box, [&](Index in_whole, Index in_part, Index length) {
        for (Index i = in_part; i < in_part + length; ++i) {
          if (!is_tied[i]) continue;
          entries.push_back({.result = result.place,
                             .entry = in_whole + i - in_part,
                             .point = points[i],
                             .actual = actual[i],
                             .expected = expected.entries<double>()[i],
                             .allowed = allowed.entries<double>()[i]});
        }
      });
    }
    return entries;
  }

  // The screen's allowance would overstate it. The last entries serve, since the first ones of a causal op are special.
  void measure_resolution() {
    constexpr Index kEntriesOfResolution = 32;
    Box box{plan_.shape, plan_.graph.least_tile()};
    for (std::size_t axis = box.size.size(); axis-- > 0;) {
      while (count_of(box.size) < kEntriesOfResolution && 2 * box.size[axis] <= plan_.tile_shape[axis])
        box.size[axis] *= 2;
      box.start[axis] -= box.size[axis];
    }
    const Tile tile = tiled_.tile(plan_, box);
    const std::unique_ptr<Estimate> estimate = oracle_estimate(tile.computation, tile.setting);
    estimate->complete();
    for (const Result& result : results_) {
      const Tensor values = estimate->value(result.value);
      result.tally->resolution = resolution_of(values, likely_allowance(*estimate, result.value, values, fixed_.bound));
    }
  }

  TiledComputation& tiled_;
  const TilePlan& plan_;
  FixedAllowance fixed_;
  const TieNotes& ties_;
  std::vector<Result> results_;
};

}  // namespace

TiledVerdicts judge_tiles(const Computation& computation, const Tiling& tiling, const Tensors& actual,
                          const OracleSetting& setting, const Watcher& watcher, std::optional<Bound> bound,
                          const TieNotes& ties) {
  const FixedAllowance fixed{bound, computation.order == 0 ? setting.model.max_ulp : std::nullopt};
  const ValueIds& results = tiling.lowered.results;
  TiledVerdicts found{Verdicts(actual.size())};
  std::vector<std::optional<TileTally>> tallies(actual.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!actual[i]) continue;
    const Shape& shape = computation.oracle_graph()->type_of(computation.oracle_graph()->results[i]).shape;
    if (same_shape(actual[i].shape(), shape)) {
      tallies[i].emplace(actual[i], fixed.max_ulp.has_value());
    } else {
      found.verdicts[i] = verdict_on_other_shape(actual[i].shape(), shape);
    }
  }
  TiledComputation tiled(computation, tiling, setting, watcher);
  for (const TilePlan& plan : tiling.plans) {
    PlanJudge judge(tiled, plan, fixed, ties);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const auto value = std::ranges::find(plan.values, results[i]);
      if (tallies[i] && value != plan.values.end())
        judge.add_result(i, value - plan.values.begin(), actual[i], *tallies[i]);
    }
    judge.judge();
    found.has_shared_tie |= tiled.has_shared_tie();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (tallies[i]) found.verdicts[i] = tallies[i]->result(bound);
    if (tallies[i] && tallies[i]->trend && found.verdicts[i].status == Status::passed)
      tallies[i]->trend->judge(tiled, actual[i].dtype(), found.verdicts[i]);
    found.verdicts[i].source = setting.source + ", in tiles";
  }
  return found;
}

}  // namespace opvet

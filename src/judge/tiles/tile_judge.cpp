#include "judge/tiles/tile_judge.hpp"

#include <set>

#include "base/thread_pool.hpp"
#include "judge/compare/compare.hpp"
#include "judge/tiles/tile_tally.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

// For one unit of a tile's cost, the whole model takes about so many times as long as a sample of the screen.
constexpr double kCostOfWholeModel = 8;
// From so many tiles on, a trial of the bounds on one is a small share of the work.
constexpr Index kLeastTilesToTryBounds = 64;
// The whole model gives a pass its ratio and its resolution from boxes of about so many entries.
constexpr Index kEntriesOfMeasuredBox = 32;

// An entry passes the screen, or else the full model in a small part of its tile. Where shared values have a part in
// it, it fails only once their σ is complete too.
class PlanJudge {
 public:
  PlanJudge(TiledComputation& tiled, const TilePlan& plan, FixedAllowance fixed, const TieNotes& ties)
      : tiled_(tiled), plan_(plan), fixed_(fixed), screen_{tiled, fixed}, ties_(ties) {}

  void add_result(std::size_t place, std::size_t value, const Tensor& actual, const Tensor& stored, TileTally& tally) {
    const bool needs_rms = tiled_.model().leniency.extra_rms > 0 && is_float(actual.dtype());
    results_.push_back({place, value, actual.reshaped(plan_.shape), stored ? stored.reshaped(plan_.shape) : stored,
                        &tally, needs_rms ? root_mean_square(actual) : 0});
    if (!fixed_.is_set() && is_float(actual.dtype()) && has_half_value(*tiled_.computation().oracle_graph()))
      tally.trend.emplace(plan_, value,
                          stored ? 1 + share_of_own_errors({.rounded_in = stored.dtype()}, actual.dtype()) : 1);
  }

  void judge() {
    if (results_.empty()) return;
    tiled_.share(plan_, SharedErrors::bounded);
    starts_with_bounds_ = plan_.tile_count() < kLeastTilesToTryBounds || do_bounds_settle(plan_.tile_count() / 2);
    std::vector<char> is_left(plan_.tile_count(), 1);
    for (const SharedErrors errors : {SharedErrors::bounded, SharedErrors::screened, SharedErrors::complete}) {
      if (std::ranges::count(is_left, 1) == 0) break;
      tiled_.share(plan_, errors);
      const bool may_fail = errors == SharedErrors::complete || plan_.shared.empty() || fixed_.bound;
      tiled_.for_each_tile(plan_.tile_count(), [&](Index number) {
        if (is_left[number] != 0 && judge_tile(number, may_fail)) is_left[number] = 0;
      });
    }
    measure_by_whole_model();
  }

 private:
  struct Result {
    std::size_t place;  // among the computation's results
    std::size_t value;  // among the plan's
    Tensor actual;
    Tensor stored;  // absent where the oracle's values are expected
    TileTally* tally;
    double rms;  // only where a contract needs it
  };

  static Expected stored_in(const Box& box, const Result& result) {
    if (!result.stored) return {};
    Expected stored = rounded_values(part_of(result.stored, box));
    stored.origin = Origin::reference_file;
    return stored;
  }

  static Expected expected_in(const Box& box, const Result& result, Estimate& estimate) {
    return result.stored ? stored_in(box, result) : estimated_values(estimate, result.value);
  }

  TileResults parts_in(const Box& box) const {
    TileResults parts;
    parts.reserve(results_.size());
    for (const Result& result : results_) {
      const Tensor actual = part_of(result.actual, box);
      parts.push_back({.value = result.value,
                       .dtype = actual.dtype(),
                       .actual = actual.cast(DType::float64),
                       .integers = is_wide_integer(actual.dtype()) ? actual : Tensor(),
                       .stored = stored_in(box, result),
                       .rms = result.rms});
    }
    return parts;
  }

  bool do_bounds_settle(Index number) const {
    const Box box = plan_.tile(number);
    TileResults parts = parts_in(box);
    return screen_.by_bounds(tiled_.bounded_tile(plan_, box), parts) && !is_worth_a_sample(box, parts);
  }

  // Where few entries are open, the whole model on just those costs less.
  bool is_worth_a_sample(const Box& box, const TileResults& parts) const {
    const std::vector<Box> open = fixed_.is_set() ? std::vector<Box>() : boxes_of_open_entries(box, parts);
    return !open.empty() &&
           kCostOfWholeModel * static_cast<double>(open.size()) * plan_.cost_of(open[0]) > plan_.cost_of(box);
  }

  TileResults screened_parts(const Box& box) const {
    TileResults parts = parts_in(box);
    const BoundedTile bounded = tiled_.bounded_tile(plan_, box, starts_with_bounds_);
    const auto wants_sample = [&] { return is_worth_a_sample(box, parts); };
    if (!screen_.by_bounds(bounded, parts) || wants_sample()) screen_.by_samples(bounded.tile, parts, wants_sample);
    return parts;
  }

  // False, with nothing counted, where an entry fails and may not yet.
  bool judge_tile(Index number, bool may_fail) {
    const Box box = plan_.tile(number);
    TileResults parts = screened_parts(box);
    for (TileResult& part : parts) {
      if (!part.open.empty()) part.expected = part.expected.clone();  // it may share the entries of a whole tensor
    }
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
  std::vector<Box> boxes_of_open_entries(const Box& box, const TileResults& parts) const {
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

  Comparer comparer_of(const Result& result, Estimate& estimate) const {
    return {.estimate = estimate,
            .result = result.value,
            .dtype = result.actual.dtype(),
            .bound = fixed_.bound,
            .max_ulp = fixed_.max_ulp,
            .leniency = tiled_.model().leniency,
            .rms = result.rms};
  }

  // Under a fixed allowance, the screen's own ratio is the true one.
  void note_ratio(const Result& result, const Comparison& comparison) const {
    if (!fixed_.is_set() && comparison.mismatches.empty())
      result.tally->note_ratio(comparison.verdict.ratio.value_or(0));
  }

  // Replaces the screen's expected and allowed values within `inner`. False where an entry there fails.
  bool judge_fully(const Box& box, const Box& inner, TileResults& parts) {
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
      Comparer compare = comparer_of(results_[i], *estimate);
      compare.on_tally = keep;
      const Tensor actual = part_of(results_[i].actual, in_whole);
      const Expected expected = expected_in(in_whole, results_[i], *estimate);
      Comparison comparison = compare(actual, expected);
      if (const std::size_t mismatches = comparison.mismatches.size(); mismatches > 0 && ties_.doubts != nullptr) {
        comparison = compare(actual, expected, estimate->marked(Mark::tie, part.value));
        has_excused_tie |= comparison.mismatches.size() < mismatches;
      }
      has_passed &= comparison.mismatches.empty();
      part.has_mismatch |= !comparison.mismatches.empty();
      note_ratio(results_[i], comparison);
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

  // Some least tiles around an entry.
  static Box measured_box(const TilePlan& plan, const Shape& entry) {
    Box box{entry, plan.graph.least_tile()};
    for (std::size_t axis = box.size.size(); axis-- > 0;) {
      while (count_of(box.size) < kEntriesOfMeasuredBox && 2 * box.size[axis] <= plan.tile_shape[axis])
        box.size[axis] *= 2;
      box.start[axis] = std::min(entry[axis] - entry[axis] % box.size[axis], plan.shape[axis] - box.size[axis]);
    }
    return box;
  }

  // The screen's bound would overstate both the ratio and the resolution. The latter comes from the last entries, since
  // the first ones of a causal op are special.
  void measure_by_whole_model() {
    const TilePlan fine = with_finest_cuts(tiled_.tiling().lowered, plan_);
    const Box last = measured_box(fine, plan_.shape);
    std::vector<Box> boxes{last};
    for (const Result& result : results_) {
      for (const CloseEntry& close : result.tally->closest_entries()) {
        const Box box = measured_box(fine, close.index);
        if (!fixed_.is_set() && std::ranges::count(boxes, box.start, &Box::start) == 0) boxes.push_back(box);
      }
    }
    parallel_for(boxes.size(), plan_.tile_count(), [&](std::size_t i) { measure_in(fine, boxes[i], i == 0); });
  }

  void measure_in(const TilePlan& fine, const Box& box, bool gives_resolution) const {
    const Tile tile = tiled_.tile(fine, box);
    const std::unique_ptr<Estimate> estimate = oracle_estimate(tile.computation, tile.setting);
    for (const Result& result : results_) {
      const Tensor actual = part_of(result.actual, box);
      const Comparison comparison = comparer_of(result, *estimate)(actual, expected_in(box, result, *estimate));
      if (gives_resolution) result.tally->resolution = comparison.verdict.resolution;
      note_ratio(result, comparison);
    }
  }

  TiledComputation& tiled_;
  const TilePlan& plan_;
  FixedAllowance fixed_;
  TileScreen screen_;
  bool starts_with_bounds_ = true;
  const TieNotes& ties_;
  std::vector<Result> results_;
};

}  // namespace

TiledVerdicts judge_tiles(TiledComputation& tiled, const Tensors& actual, std::optional<Bound> bound,
                          const TieNotes& ties, const StoredResults& stored) {
  const Computation& computation = tiled.computation();
  const Tiling& tiling = tiled.tiling();
  const FixedAllowance fixed{bound, computation.order == 0 ? tiled.model().max_ulp : std::nullopt};
  const ValueIds& results = tiling.lowered.results;
  const auto stored_of = [&](std::size_t i) { return i < stored.values.size() ? stored.values[i] : Tensor(); };
  TiledVerdicts found{Verdicts(actual.size())};
  std::vector<std::optional<TileTally>> tallies(actual.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!actual[i]) continue;
    const Shape& shape = computation.oracle_graph()->type_of(computation.oracle_graph()->results[i]).shape;
    if (!same_shape(actual[i].shape(), shape)) {
      found.verdicts[i] = verdict_on_other_shape(actual[i].shape(), shape);
    } else if (stored_of(i) && !same_shape(stored_of(i).shape(), shape)) {
      found.verdicts[i] = verdict_on_other_shape(shape, stored_of(i).shape());
    } else {
      tallies[i].emplace(actual[i], fixed.max_ulp.has_value());
    }
  }
  for (const TilePlan& plan : tiling.plans) {
    PlanJudge judge(tiled, plan, fixed, ties);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const auto value = std::ranges::find(plan.values, results[i]);
      if (tallies[i] && value != plan.values.end())
        judge.add_result(i, value - plan.values.begin(), actual[i], stored_of(i), *tallies[i]);
    }
    judge.judge();
    found.has_shared_tie |= tiled.has_shared_tie();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (tallies[i]) found.verdicts[i] = tallies[i]->result(bound);
    if (tallies[i] && tallies[i]->trend && found.verdicts[i].status == Status::passed)
      tallies[i]->trend->judge(tiled, actual[i].dtype(), found.verdicts[i]);
    found.verdicts[i].source = (stored_of(i) ? stored.source : tiled.source()) + ", in tiles";
    if (stored_of(i)) found.verdicts[i].origin = Origin::reference_file;
  }
  return found;
}

}  // namespace opvet

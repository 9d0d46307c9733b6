#include "judge/tiles/tile_trend.hpp"

#include <algorithm>

namespace opvet {
namespace {

// A tile of long sums has few entries, and the oracle may have to run each of these many more times.
constexpr Index kMostTilesOfTrend = 8;

void append(std::vector<double>& to, const std::vector<double>& more) { to.insert(to.end(), more.begin(), more.end()); }

void append(std::vector<std::vector<double>>& runs, const std::vector<std::vector<double>>& more) {
  runs.resize(more.size());
  for (std::size_t run = 0; run < more.size(); ++run) append(runs[run], more[run]);
}

}  // namespace

// From the last tile on, since the first ones of a causal op are special.
TileTrend::TileTrend(const TilePlan& plan, std::size_t value, double widening)
    : plan_(plan), value_(value), widening_(widening) {
  const Index tiles = std::clamp<Index>(kMostEntriesOfTrend / count_of(plan.tile_shape), 1, kMostTilesOfTrend);
  for (Index i = 0; i < tiles; ++i) parts_[plan.tile_count() - 1 - i * plan.tile_count() / tiles];
}

void TileTrend::add(Index number, const TileResult& part) {
  const auto found = parts_.find(number);
  if (found != parts_.end()) found->second.places = found->second.entries.add(part.actual, part.expected, part.allowed);
}

RightErrors TileTrend::right_errors(TiledComputation& tiled) const {
  tiled.share(plan_, SharedErrors::complete);
  RightErrors all;
  for (const auto& [number, part] : parts_) {
    const Tile tile = tiled.tile(plan_, plan_.tile(number));
    const RightErrors errors = oracle_estimate(tile.computation, tile.setting)->right_errors(value_, part.places);
    append(all.samples, errors.samples);
    append(all.one_sided, errors.one_sided);
    append(all.of_half_types, errors.of_half_types);
    all.rows += errors.rows;
  }
  return all;
}

// The limits grow with the allowed errors, of which the screen knows only a lower bound.
void TileTrend::raise_to_whole_model(TiledComputation& tiled, std::vector<double>& allowed) const {
  auto next = allowed.begin();
  for (const auto& [number, part] : parts_) {
    const Tile tile = tiled.tile(plan_, plan_.tile(number));
    const std::unique_ptr<Estimate> estimate = oracle_estimate(tile.computation, tile.setting);
    estimate->complete();
    const Tensor whole = estimate->allowed(value_, Estimate::Allowance::likely);
    for (const Index place : part.places) {
      if (const double limit = whole.entries<double>()[place]; limit < kInfinity)
        *next = std::max(*next, widening_ * limit);
      ++next;
    }
  }
}

void TileTrend::judge(TiledComputation& tiled, DType dtype, CheckResult& verdict) const {
  PassedEntries entries;
  for (const auto& [number, part] : parts_) {
    append(entries.actual, part.entries.actual);
    append(entries.expected, part.entries.expected);
    append(entries.allowed, part.entries.allowed);
  }
  std::optional<RightErrors> right;
  const auto once = [&] { return right ? *right : right.emplace(right_errors(tiled)); };
  const TrendSetting setting{.model = tiled.model(), .dtype = dtype, .right_errors = once, .widening = widening_};
  CheckResult screened = verdict;
  judge_trend(entries, setting, screened);
  if (screened.status == Status::passed) return;
  raise_to_whole_model(tiled, entries.allowed);
  judge_trend(entries, setting, verdict);
}

}  // namespace opvet

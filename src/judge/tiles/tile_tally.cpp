#include "judge/tiles/tile_tally.hpp"

#include <cmath>

namespace opvet {
namespace {

// Each costs a run of the whole model on its least tile.
constexpr std::size_t kMostCloseEntries = 4;

// One entry whose ratio is that of the whole part.
Index worst_entry_of(const TileResult& part, double ratio) {
  const std::span actual = part.actual.entries<double>();
  const std::span expected = part.expected.entries<double>();
  const std::span allowed = part.allowed.entries<double>();
  constexpr double kRoundedDown = 1 - 0x1p-40;
  for (Index i = 0; i < std::ssize(actual); ++i) {
    if (std::fabs(actual[i] - expected[i]) >= kRoundedDown * ratio * allowed[i]) return i;
  }
  return 0;
}

}  // namespace

void TileTally::add(const Shape& shape, const Box& box, const TileResult& part) {
  const std::span actual = part.actual.entries<double>();
  const std::span expected = part.expected.entries<double>();
  const std::span allowed = part.allowed.entries<double>();
  const Visibility visibility = visibility_of_part(part);
  const auto ulp = measures_ulp_ ? worst_ulp(part.actual, part.expected, part.allowed, dtype_) : std::nullopt;
  const Excess excess = part.has_mismatch ? excess_of(part.actual, part.expected, part.allowed, dtype_) : Excess();
  Tally own = tally_.blank();
  for_each_run(shape, box, [&](Index in_whole, Index in_part, Index length) {
    own.add_at(in_whole, actual.subspan(in_part, length), expected.subspan(in_part, length),
               allowed.subspan(in_part, length));
  });
  keep_if_close(box, part, own.ratio());
  const std::lock_guard lock(mutex_);
  tally_.include(own);
  visibility_ = std::max(visibility_, visibility);
  ulp_ = std::max(ulp_, ulp);
  excess_.include(excess);
  undecided_ += part.undecided;
}

void TileTally::keep_if_close(const Box& box, const TileResult& part, double ratio) {
  std::unique_lock lock(mutex_);
  if (ratio == 0 || ratio > 1 || (closest_.size() == kMostCloseEntries && ratio < closest_.rbegin()->ratio)) return;
  lock.unlock();
  Shape index = unravel(worst_entry_of(part, ratio), box.size);
  std::ranges::transform(index, box.start, index.begin(), std::plus());
  lock.lock();
  closest_.insert({ratio, std::move(index)});
  if (closest_.size() > kMostCloseEntries) closest_.erase(std::prev(closest_.end()));
}

void TileTally::note_ratio(double ratio) {
  const std::lock_guard lock(mutex_);
  whole_ratio_ = std::max(whole_ratio_.value_or(0), ratio);
}

CheckResult TileTally::result(std::optional<Bound> bound) const {
  CheckResult verdict = tally_.result();
  verdict.resolution = resolution;
  verdict.ulp = ulp_;
  verdict.undecided_by = undecided_;
  if (is_failure(verdict.status)) {
    verdict.excess = excess_;
  } else if (whole_ratio_) {
    verdict.ratio = std::min(tally_.ratio(), *whole_ratio_);
  }
  doubt_blind_pass(verdict, visibility_, bound, dtype_);
  return verdict;
}

// The full model has seen each entry that is undecided, and has left its own answer in the part.
Visibility TileTally::visibility_of_part(const TileResult& part) const {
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

}  // namespace opvet

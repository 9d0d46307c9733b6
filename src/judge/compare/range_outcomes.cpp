#include "judge/compare/range_outcomes.hpp"

#include <algorithm>
#include <cmath>

#include "judge/verdict/tally.hpp"

namespace opvet {
namespace {

struct NearestOutcome {
  Index entry;
  double value;
  double allowed = 0;
  double ratio = kInfinity;
};

// Those for which a single, finite answer is right in exact arithmetic.
std::vector<NearestOutcome> undecided_entries(Estimate& estimate, std::size_t result, const Tensor& allowed) {
  if (std::ranges::count(allowed.entries<double>(), kInfinity) == 0) return {};
  const Tensor exact = estimate.value(result);
  const std::vector<bool> conventions = estimate.marked(Mark::convention, result);
  std::vector<NearestOutcome> entries;
  for (Index i = 0; i < allowed.count(); ++i) {
    const double value = exact.entries<double>()[i];
    if (allowed.entries<double>()[i] == kInfinity && !conventions[i] && std::isfinite(value))
      entries.push_back({i, value});
  }
  return entries;
}

class OutcomeMatch {
 public:
  OutcomeMatch(Estimate& estimate, std::size_t result, DType dtype, const Tensor& actual, const Tensor& expected)
      : estimate_(estimate),
        result_(result),
        dtype_(dtype),
        actual_(actual.entries<double>()),
        given_(expected.entries<double>()),
        may_lose_finiteness_(estimate.may_lose_finiteness()) {}

  // Brings each entry nearer where this outcome is. True once all are within their allowed errors.
  bool add(RangeOutcome kind, std::vector<NearestOutcome>& entries) {
    Estimate& outcome = *estimate_.under(kind);
    const auto has_passed = [](const NearestOutcome& nearest) { return nearest.ratio <= 1; };
    for (;;) {
      std::vector<NearestOutcome> tried = entries;
      approach(kind, outcome, Estimate::Allowance::least, tried);
      if (std::ranges::all_of(tried, has_passed) || !outcome.refine()) break;
    }
    approach(kind, outcome, Estimate::Allowance::likely, entries);
    return std::ranges::all_of(entries, has_passed);
  }

 private:
  void approach(RangeOutcome kind, Estimate& outcome, Estimate::Allowance allowance,
                std::vector<NearestOutcome>& entries) {
    const Tensor values = outcome.value(result_);
    const Tensor limits = outcome.allowed(result_, allowance);
    for (NearestOutcome& nearest : entries) {
      if (nearest.ratio <= 1) continue;
      const double got = actual_[nearest.entry];
      const double value = values.entries<double>()[nearest.entry];
      const double allowed = limits.entries<double>()[nearest.entry];
      const auto consider = [&](double candidate) {
        const double ratio = error_ratio(got, candidate, allowed);
        if (ratio < nearest.ratio || nearest.allowed == 0) nearest = {nearest.entry, candidate, allowed, ratio};
      };
      consider(value);
      // A baseline or a file may have an outcome of its own.
      if (kind == RangeOutcome::kept) consider(given_[nearest.entry]);
      const bool is_lost =
          !std::isfinite(got) &&
          (std::isnan(value) || is_right_overflow(got, value, allowed, dtype_) || may_lose_finiteness_);
      if (is_lost) consider(got);
    }
  }

  Estimate& estimate_;
  std::size_t result_;
  DType dtype_;
  std::span<const double> actual_;
  std::span<const double> given_;
  bool may_lose_finiteness_;
};

}  // namespace

bool is_right_overflow(double actual, double expected, double allowed, DType dtype) {
  return std::isinf(actual) && std::isfinite(expected) &&
         (actual > 0 ? expected : -expected) + allowed >= largest_finite(dtype);
}

std::vector<Index> decide_by_outcomes(Estimate& estimate, std::size_t result, DType dtype, const Tensor& actual,
                                      Tensor& expected, Tensor& allowed) {
  if (estimate.origin != Origin::oracle || !is_float(dtype)) return {};
  std::vector<NearestOutcome> entries = undecided_entries(estimate, result, allowed);
  if (entries.empty()) return {};
  OutcomeMatch match(estimate, result, dtype, actual, expected);
  try {
    for (const RangeOutcome kind : {RangeOutcome::kept, RangeOutcome::rounded, RangeOutcome::flushed}) {
      if (match.add(kind, entries)) break;
    }
  } catch (const OpError&) {
    // An outcome made a matrix that has no factorisation, so it may give anything.
    std::erase_if(entries, [](const NearestOutcome& nearest) { return nearest.ratio > 1; });
  }
  expected = expected.clone();
  std::vector<Index> decided;
  for (const NearestOutcome& nearest : entries) {
    if (nearest.allowed == kInfinity) continue;
    expected.entries<double>()[nearest.entry] = nearest.value;
    allowed.entries<double>()[nearest.entry] = nearest.allowed;
    decided.push_back(nearest.entry);
  }
  return decided;
}

}  // namespace opvet

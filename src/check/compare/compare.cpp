#include "check/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/compare/choices.hpp"
#include "check/compare/excess.hpp"
#include "check/compare/range_outcomes.hpp"
#include "check/verdict/tally.hpp"

namespace opvet {
namespace {

using Allowance = Estimate::Allowance;

// A check that resolves no finer than this may see nothing at all. Only all the samples can tell, so it takes them.
constexpr double kCoarseResolution = 0.125;

// An infinity is the right rounding of a value that is, or may be, beyond the dtype's range.
Tensor with_overflows(const Tensor& actual, const Tensor& expected, const Tensor& allowed, DType dtype) {
  const std::span got = actual.entries<double>();
  if (std::ranges::none_of(got, [](double value) { return std::isinf(value); })) return expected;
  Tensor patched = expected.clone();
  for (std::size_t i = 0; i < got.size(); ++i) {
    double& value = patched.entries<double>()[i];
    if (is_right_overflow(got[i], value, allowed.entries<double>()[i], dtype)) value = got[i];
  }
  return patched;
}

std::vector<Index> find_mismatches(const Tensor& actual, const Tensor& expected, const Tensor& allowed) {
  const std::span got = actual.entries<double>();
  const std::span wanted = expected.entries<double>();
  const std::span limit = allowed.entries<double>();
  std::vector<Index> mismatches;
  for (Index i = 0; i < actual.count(); ++i) {
    const double error = std::fabs(got[i] - wanted[i]);
    if (!(error <= limit[i]) && !(error_ratio(got[i], wanted[i], limit[i]) <= 1)) mismatches.push_back(i);
  }
  return mismatches;
}

// Expected values that were themselves computed in a dtype may be off by as much as a kernel of that dtype.
Tensor derived_allowance(const Comparer& comparer, const Expected& expected, Allowance allowance) {
  Tensor allowed = comparer.estimate.allowed(comparer.result, allowance).reshaped(expected.values.shape());
  if (!expected.rounded_in || !is_float(*expected.rounded_in) || !is_float(comparer.dtype)) return allowed;
  const double unit = unit_roundoff(*expected.rounded_in);
  const double share = unit / unit_roundoff(comparer.dtype);
  for (Index i = 0; i < allowed.count(); ++i) {
    double& entry = allowed.entries<double>()[i];
    const double size = std::fabs(expected.values.entries<double>()[i]);
    entry += share * entry + (share > 1 && std::isfinite(size) ? unit * size + least_error(*expected.rounded_in) : 0);
  }
  return allowed;
}

// Undecided entries stay so, and a result below the normal range may still be flushed.
void allow_ulp(Tensor& allowed, const Tensor& expected, double ulp, DType dtype) {
  std::ranges::transform(allowed.entries<double>(), expected.entries<double>(), allowed.entries<double>().begin(),
                         [&](double limit, double value) {
                           const double flushed = std::fabs(value) < least_normal(dtype) ? least_error(dtype) : 0;
                           return limit == kInfinity ? limit : std::max(ulp * ulp_at(value, dtype), flushed);
                         });
}

// An all-zero answer would pass, though the tensor is not truly zero. The estimate tells true zeros from small values.
bool is_vacuous(const Comparer& comparer, const Tensor& expected, const Tensor& allowed) {
  const auto is_seen = [&](Index i) {
    const double limit = allowed.entries<double>()[i];
    return std::isfinite(limit) && !(std::fabs(expected.entries<double>()[i]) <= limit);
  };
  for (Index i = 0; i < allowed.count(); ++i) {
    if (is_seen(i)) return false;
  }
  const Tensor value = comparer.estimate.value(comparer.result);
  const double zero_share = comparer.estimate.zero_share(comparer.result);
  std::vector<Index> hidden;
  for (Index i = 0; i < std::min(allowed.count(), value.count()); ++i) {
    const double size = std::fabs(value.entries<double>()[i]);
    const double limit = allowed.entries<double>()[i];
    if (!(size <= (std::isfinite(limit) ? zero_share * limit : 0) + kUnderflowsOfZero * least_error(comparer.dtype)))
      hidden.push_back(i);
  }
  if (hidden.empty()) return false;
  const std::vector<bool> open = comparer.estimate.marked(Mark::convention, comparer.result);
  return open.empty() || std::ranges::any_of(hidden, [&](Index i) { return !open[i]; });
}

// Most entries are undecided, though they do have wrong answers. Those of a convention or a kink have none, unlike
// those that follow from the choice of an index.
bool is_mostly_undecided(const Comparer& comparer, const Tensor& allowed, const std::vector<bool>& excused) {
  const std::span limits = allowed.entries<double>();
  if (2 * std::ranges::count(limits, kInfinity) <= allowed.count()) return false;
  if (!is_float(comparer.dtype) ||
      std::ranges::count(comparer.estimate.marked(Mark::choice, comparer.result), true) > 0)
    return true;
  const std::vector<bool> open = comparer.estimate.marked(Mark::convention, comparer.result);
  Index undecided = 0;
  for (std::size_t i = 0; i < limits.size(); ++i) {
    undecided += limits[i] == kInfinity && (open.empty() || !open[i]) && (excused.empty() || !excused[i]) ? 1 : 0;
  }
  return 2 * undecided > allowed.count();
}

}  // namespace

CheckResult verdict_on_other_shape(const Shape& actual, const Shape& expected) {
  return verdict_of(Status::failed,
                    fmt::format("has shape {}, and the expected values {}", to_text(actual), to_text(expected)));
}

void make_vacuous(CheckResult& verdict, std::optional<Bound> bound, DType dtype) {
  verdict.status = Status::inconclusive;
  verdict.message = (bound ? fmt::format("rtol {} and atol {}", bound->rtol, bound->atol)
                           : fmt::format("rounding in {}", name_of(dtype))) +
                    " could hide any error here: an all-zero answer would pass";
}

void make_mostly_undecided(CheckResult& verdict) {
  verdict.status = Status::inconclusive;
  verdict.message =
      fmt::format("ties or rounding leave {} of {} entries undecided", verdict.undecided, verdict.entries);
}

Tensor explicit_allowance(const Tensor& expected, Bound bound) {
  Tensor allowed(DType::float64, expected.shape());
  std::ranges::transform(expected.entries<double>(), allowed.entries<double>().begin(), [&](double value) {
    return bound.atol + (std::isfinite(value) ? bound.rtol * std::fabs(value) : 0);
  });
  return allowed;
}

void leave_undecided(Tensor& allowed, const std::vector<bool>& marks) {
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i]) allowed.entries<double>()[i] = kInfinity;
  }
}

Comparison Comparer::operator()(const Tensor& actual_values, const Expected& given,
                                const std::vector<bool>& excused) const {
  if (!given.values || !same_shape(actual_values.shape(), given.values.shape())) {
    CheckResult verdict = given.values ? verdict_on_other_shape(actual_values.shape(), given.values.shape())
                                       : verdict_of(Status::failed, "has no counterpart among the expected values");
    verdict.source = given.source;
    return {verdict};
  }
  const Tensor actual = actual_values.cast(DType::float64);
  Expected expected = given;
  expected.values = given.values.reshaped(actual.shape());
  if (!bound && estimate.is_unrounded(result)) expected.values = expected.values.cast(dtype).cast(DType::float64);

  Comparison comparison;
  Tensor patched;
  const auto measure = [&](Tensor allowed) {
    for (std::size_t i = 0; i < excused.size(); ++i) {
      if (excused[i] && std::isfinite(actual.entries<double>()[i])) allowed.entries<double>()[i] = kInfinity;
    }
    patched = with_overflows(actual, expected.values, allowed, dtype);
    comparison.mismatches = find_mismatches(actual, patched, allowed);
    comparison.allowed = std::move(allowed);
    return comparison.mismatches.empty();
  };

  std::vector<Index> decided;
  Tensor allowed;
  if (bound) {
    allowed = explicit_allowance(expected.values, *bound);
    if (!measure(allowed.clone())) leave_undecided(allowed, estimate.marked(Mark::convention, result));
  } else {
    while (!measure(derived_allowance(*this, expected, Allowance::least)) && estimate.refine()) {
    }
    allowed = derived_allowance(*this, expected, Allowance::likely);
    while (resolution_of(expected.values, allowed).value_or(0) > kCoarseResolution && estimate.refine()) {
      allowed = derived_allowance(*this, expected, Allowance::likely);
    }
    decided = decide_by_outcomes(estimate, result, dtype, actual, expected.values, allowed);
    if (max_ulp && is_float(dtype)) allow_ulp(allowed, expected.values, *max_ulp, dtype);
  }
  if (!measure(allowed.clone())) {
    const OpenResult open{estimate, result, dtype, actual, comparison.mismatches, bound || max_ulp};
    std::ranges::copy(decide_by_choices(open, expected, allowed), std::back_inserter(decided));
  }
  const bool is_blind = is_float(dtype) && is_vacuous(*this, expected.values, allowed);
  const std::optional<double> resolution = resolution_of(expected.values, allowed);
  measure(std::move(allowed));
  CheckResult& verdict = comparison.verdict = tally(actual, patched, comparison.allowed);
  if (on_tally) on_tally(patched, comparison.allowed);
  verdict.resolution = resolution;
  verdict.source = expected.source;
  verdict.has_non_finite_answer = std::ranges::any_of(
      given.values.entries<double>(), [&](double value) { return !(std::fabs(value) <= largest_finite(dtype)); });
  if ((measures_ulp || max_ulp) && is_float(dtype)) verdict.ulp = worst_ulp(actual, patched, comparison.allowed, dtype);
  if (!comparison.mismatches.empty()) verdict.excess = excess_of(actual, patched, comparison.allowed, dtype);
  if (verdict.status == Status::passed && is_blind) {
    make_vacuous(verdict, bound, dtype);
  } else if (verdict.status == Status::passed && is_mostly_undecided(*this, comparison.allowed, excused)) {
    make_mostly_undecided(verdict);
  }
  // Finite differences know nothing of the ends of the range.
  for (const Index entry : decided) comparison.allowed.entries<double>()[entry] = kInfinity;
  for (Index i = 0; i < patched.count(); ++i) {
    const bool has_overflowed =
        std::isinf(patched.entries<double>()[i]) && std::isfinite(expected.values.entries<double>()[i]);
    if (has_overflowed) comparison.allowed.entries<double>()[i] = kInfinity;
  }
  return comparison;
}

CheckResult tally(const Tensor& actual, const Tensor& expected, const Tensor& allowed) {
  Tally sum(actual.shape());
  sum.add(actual.entries<double>(), expected.entries<double>(), allowed.entries<double>());
  return sum.result();
}

std::optional<double> resolution_of(const Tensor& expected, const Tensor& allowed) {
  constexpr Index kMostSamples = 1024;  // plenty for a quartile
  std::vector<double> shares;
  const Index stride = (expected.count() / kMostSamples) | 1;  // odd, so that it does not stay in one column
  for (Index i = 0; i < expected.count(); i += stride) {
    const double share = allowed.entries<double>()[i] / std::fabs(expected.entries<double>()[i]);
    if (std::isfinite(share) && std::isfinite(expected.entries<double>()[i])) shares.push_back(share);
  }
  if (shares.empty()) return std::nullopt;
  const auto quartile = shares.begin() + std::ssize(shares) / 4;
  std::ranges::nth_element(shares, quartile);
  return *quartile;
}

}  // namespace opvet

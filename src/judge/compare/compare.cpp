#include "judge/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "judge/compare/choices.hpp"
#include "judge/compare/excess.hpp"
#include "judge/compare/range_outcomes.hpp"
#include "judge/compare/whole_tensor.hpp"
#include "judge/verdict/tally.hpp"
#include "tensor/statistics.hpp"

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

Tensor derived_allowance(const Comparer& comparer, const Expected& expected, Allowance allowance) {
  Tensor allowed = comparer.estimate.allowed(comparer.result, allowance).reshaped(expected.values.shape());
  const double share = share_of_own_errors(expected, comparer.dtype);
  if (share == 0) return allowed;
  const double unit = unit_roundoff(expected.rounded_in.value());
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

// The estimate tells true zeros from small values. An entry without an agreed answer hides nothing.
Visibility visibility_of_tensor(const Comparer& comparer, const Tensor& expected, const Tensor& allowed) {
  const std::span limits = allowed.entries<double>();
  for (Index i = 0; i < allowed.count(); ++i) {
    if (visibility_of(expected.entries<double>()[i], limits[i], 0, comparer.dtype) == Visibility::seen)
      return Visibility::seen;
  }
  const Tensor value = comparer.estimate.value(comparer.result);
  const double zero_share = comparer.estimate.zero_share(comparer.result);
  std::vector<Index> hidden;
  for (Index i = 0; i < std::min(allowed.count(), value.count()); ++i) {
    if (visibility_of(value.entries<double>()[i], limits[i], zero_share, comparer.dtype) != Visibility::zero)
      hidden.push_back(i);
  }
  if (hidden.empty()) return Visibility::zero;
  const std::vector<bool> open = comparer.estimate.marked(Mark::convention, comparer.result);
  const bool hides = open.empty() || std::ranges::any_of(hidden, [&](Index i) { return !open[i]; });
  return hides ? Visibility::hidden : Visibility::zero;
}

// A kernel cannot vouch for its own NaN.
void leave_unanswered(const Comparer& comparer, const Expected& given, Tensor& allowed) {
  if (given.origin == Origin::own_kernel || given.origin == Origin::none) return;
  const Tensor& expected = given.values;
  const Leniency& leniency = comparer.leniency;
  if (!is_float(comparer.dtype) || !(leniency.leaves_nan || leniency.leaves_out_of_range)) return;
  const double largest = leniency.leaves_out_of_range ? largest_finite(comparer.dtype) : kInfinity;
  std::ranges::transform(allowed.entries<double>(), expected.entries<double>(), allowed.entries<double>().begin(),
                         [&](double limit, double value) {
                           const bool is_left = std::isnan(value) ? leniency.leaves_nan
                                                                  : std::isfinite(value) && std::fabs(value) > largest;
                           return is_left ? kInfinity : limit;
                         });
}

UndecidedCounts count_undecided(const Comparer& comparer, const Tensor& expected, const Tensor& allowed,
                                const std::vector<bool>& excused) {
  const std::span limits = allowed.entries<double>();
  UndecidedCounts counts;
  if (std::ranges::count(limits, kInfinity) == 0) return counts;
  const std::vector<bool> choices = comparer.estimate.marked(Mark::choice, comparer.result);
  const std::vector<bool> conventions = comparer.estimate.marked(Mark::convention, comparer.result);
  for (std::size_t i = 0; i < limits.size(); ++i) {
    if (limits[i] != kInfinity) continue;
    const auto has = [i](const std::vector<bool>& marks) { return i < marks.size() && marks[i]; };
    if (has(choices) || !(is_float(comparer.dtype) || has(conventions))) {
      ++counts[Undecided::choice];
    } else if (has(conventions) ||
               (comparer.leniency.leaves_nan && std::isnan(expected.entries<double>()[i]) && !has(excused))) {
      ++counts[Undecided::convention];
    } else {
      ++counts[has(excused) ? Undecided::kink : Undecided::range];
    }
  }
  return counts;
}

void test_trend(const Comparer& comparer, const Tensor& actual, const Expected& expected, Comparison& comparison) {
  const RoundingModel* model = comparer.estimate.model_of_half_steps(comparer.result);
  if (model == nullptr || !is_float(comparer.dtype) || comparer.estimate.is_unrounded(comparer.result)) return;
  PassedEntries entries;
  const std::vector<Index> places = entries.add(actual, expected.values, comparison.allowed);
  judge_trend(entries,
              {.model = *model,
               .dtype = comparer.dtype,
               .right_errors = [&] { return comparer.estimate.right_errors(comparer.result, places); },
               .widening = 1 + share_of_own_errors(expected, comparer.dtype)},
              comparison.verdict);
}

std::vector<float> signed_ratios(const Tensor& actual, const Tensor& expected, const Tensor& allowed) {
  constexpr Index kMostRatios = 1024;
  std::vector<float> ratios;
  for (Index i = 0; i < actual.count(); i += sampling_stride(actual.count(), kMostRatios)) {
    const auto ratio = static_cast<float>((actual.entries<double>()[i] - expected.entries<double>()[i]) /
                                          allowed.entries<double>()[i]);
    ratios.push_back(std::isfinite(ratio) ? ratio : 0);
  }
  return ratios;
}

}  // namespace

double share_of_own_errors(const Expected& expected, DType dtype) {
  const bool is_rounded = expected.rounded_in && is_float(*expected.rounded_in) && is_float(dtype);
  return is_rounded ? unit_roundoff(*expected.rounded_in) / unit_roundoff(dtype) : 0;
}

std::string tell_wide_integers_apart(const Tensor& actual, Expected& expected) {
  if (!is_wide_integer(actual.dtype()) || !expected.integers) return {};
  // A long double holds every 64-bit integer.
  const auto exactly = [](const Tensor& tensor, Index i) {
    return tensor.dtype() == DType::uint64 ? static_cast<long double>(tensor.entries<std::uint64_t>()[i])
                                           : static_cast<long double>(tensor.entries<Index>()[i]);
  };
  std::string example;
  for (Index i = 0; i < actual.count(); ++i) {
    const long double got = exactly(actual, i);
    const long double wanted = exactly(expected.integers, i);
    if (got == wanted || static_cast<double>(got) != static_cast<double>(wanted)) continue;
    if (example.empty()) {
      example = fmt::format("\nexactly, {} is {:.0f} and not {:.0f}", to_text(unravel(i, actual.shape())), got, wanted);
      expected.values = expected.values.clone();
    }
    expected.values.entries<double>()[i] =
        std::nextafter(static_cast<double>(got), got < wanted ? kInfinity : -kInfinity);
  }
  return example;
}

Visibility visibility_of(double expected, double allowed, double zero_share, DType dtype) {
  const double size = std::fabs(expected);
  const bool is_decided = std::isfinite(allowed);
  if (is_decided && !(size <= allowed)) return Visibility::seen;
  const double largest_zero = (is_decided ? zero_share * allowed : 0) + kUnderflowsOfZero * least_error(dtype);
  return size <= largest_zero ? Visibility::zero : Visibility::hidden;
}

CheckResult verdict_on_other_shape(const Shape& actual, const Shape& expected) {
  return verdict_of(Status::failed,
                    fmt::format("has shape {}, and the expected values {}", to_text(actual), to_text(expected)));
}

void doubt_blind_pass(CheckResult& verdict, Visibility visibility, std::optional<Bound> bound, DType dtype) {
  if (verdict.status != Status::passed) return;
  // An entry at a kink or of a convention has no wrong answer, so it does not count. Such an integer may stand for any.
  const UndecidedCounts& counts = verdict.undecided_by;
  const Index unjudged = is_float(dtype) ? counts[Undecided::choice] + counts[Undecided::range] : counts.total();
  if (counts[Undecided::convention] > 0 && counts.total() == verdict.entries) {
    verdict.status = Status::inconclusive;
    verdict.message =
        "no entry has an agreed answer here, as after a NaN, an infinity, a fully masked row, or a sum over many "
        "vectors with free signs";
  } else if (visibility == Visibility::hidden && is_float(dtype)) {
    verdict.status = Status::inconclusive;
    verdict.message = (bound ? fmt::format("rtol {} and atol {}", bound->rtol, bound->atol)
                             : fmt::format("rounding in {}", name_of(dtype))) +
                      " could hide any error here: an all-zero answer would pass";
  } else if (2 * unjudged > verdict.entries) {
    verdict.status = Status::inconclusive;
    verdict.message =
        fmt::format("ties or rounding leave {} of {} entries undecided", verdict.undecided, verdict.entries);
  }
}

Tensor likely_allowance(Estimate& estimate, std::size_t result, const Tensor& values, std::optional<Bound> bound) {
  return bound ? explicit_allowance(values, *bound) : estimate.allowed(result, Estimate::Allowance::likely);
}

Tensor explicit_allowance(const Tensor& expected, Bound bound) {
  Tensor allowed(DType::float64, expected.shape());
  std::ranges::transform(expected.entries<double>(), allowed.entries<double>().begin(), [&](double value) {
    return bound.atol + (std::isfinite(value) ? bound.rtol * std::fabs(value) : 0);
  });
  return allowed;
}

void add_share_of_rms(Tensor& allowed, double share, double rms) {
  if (share == 0) return;
  for (double& entry : allowed.entries<double>()) entry += share * rms;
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
    verdict.origin = given.origin;
    return {verdict};
  }
  const Tensor actual = actual_values.cast(DType::float64);
  Expected expected = given;
  expected.values = given.values.reshaped(actual.shape());
  if (!bound && estimate.is_unrounded(result)) expected.values = expected.values.cast(dtype).cast(DType::float64);
  const std::string wide_example = bound ? "" : tell_wide_integers_apart(actual_values, expected);

  Comparison comparison;
  Tensor patched;
  const auto measure = [&](Tensor allowed) {
    for (std::size_t i = 0; i < excused.size(); ++i) {
      if (excused[i] && std::isfinite(actual.entries<double>()[i])) allowed.entries<double>()[i] = kInfinity;
    }
    leave_unanswered(*this, expected, allowed);
    patched = with_overflows(actual, expected.values, allowed, dtype);
    comparison.mismatches = find_mismatches(actual, patched, allowed);
    comparison.allowed = std::move(allowed);
    return comparison.mismatches.empty();
  };

  const bool has_extra = leniency.extra_rms > 0 && is_float(dtype);
  const double own_rms = !has_extra ? 0 : rms ? *rms : root_mean_square(actual);
  const auto derived = [&](Allowance allowance) {
    Tensor allowed = derived_allowance(*this, expected, allowance);
    add_share_of_rms(allowed, leniency.extra_rms, own_rms);
    return allowed;
  };

  std::vector<Index> decided;
  Tensor allowed;
  if (bound) {
    allowed = explicit_allowance(expected.values, *bound);
    if (!measure(allowed.clone())) leave_undecided(allowed, estimate.marked(Mark::convention, result));
  } else {
    while (!measure(derived(Allowance::least)) && estimate.refine()) {
    }
    allowed = derived(Allowance::likely);
    while (resolution_of(expected.values, allowed).value_or(0) > kCoarseResolution && estimate.refine()) {
      allowed = derived(Allowance::likely);
    }
    decided = decide_by_outcomes(estimate, result, dtype, actual, expected.values, allowed);
    if (max_ulp && is_float(dtype)) allow_ulp(allowed, expected.values, *max_ulp, dtype);
  }
  if (!measure(allowed.clone())) {
    const OpenResult open{estimate, result, dtype, actual, comparison.mismatches, bound || max_ulp};
    std::ranges::copy(decide_by_choices(open, expected, allowed), std::back_inserter(decided));
  }
  leave_unanswered(*this, expected, allowed);
  if (is_float(dtype)) comparison.visibility = visibility_of_tensor(*this, expected.values, allowed);
  const std::optional<double> resolution = resolution_of(expected.values, allowed);
  measure(std::move(allowed));
  CheckResult& verdict = comparison.verdict = tally(actual, patched, comparison.allowed);
  if (on_tally) on_tally(patched, comparison.allowed);
  if (is_failure(verdict.status)) verdict.message += wide_example;
  verdict.resolution = resolution;
  verdict.source = expected.source;
  verdict.origin = expected.origin;
  if ((measures_ulp || max_ulp) && is_float(dtype)) verdict.ulp = worst_ulp(actual, patched, comparison.allowed, dtype);
  if (!comparison.mismatches.empty()) verdict.excess = excess_of(actual, patched, comparison.allowed, dtype);
  verdict.undecided_by = count_undecided(*this, expected.values, comparison.allowed, excused);
  doubt_blind_pass(verdict, comparison.visibility, bound, dtype);
  // Finite differences know nothing of the ends of the range.
  for (const Index entry : decided) comparison.allowed.entries<double>()[entry] = kInfinity;
  for (Index i = 0; i < patched.count(); ++i) {
    const bool has_overflowed =
        std::isinf(patched.entries<double>()[i]) && std::isfinite(expected.values.entries<double>()[i]);
    if (has_overflowed) comparison.allowed.entries<double>()[i] = kInfinity;
  }
  if (tests_trend && verdict.status == Status::passed && !bound && !max_ulp)
    test_trend(*this, actual, expected, comparison);
  if (is_failure(verdict.status)) verdict.signed_ratios = signed_ratios(actual, patched, comparison.allowed);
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
  const Index stride = sampling_stride(expected.count(), kMostSamples);
  for (Index i = 0; i < expected.count(); i += stride) {
    const double share = allowed.entries<double>()[i] / std::fabs(expected.entries<double>()[i]);
    if (std::isfinite(share) && std::isfinite(expected.entries<double>()[i])) shares.push_back(share);
  }
  if (shares.empty()) return std::nullopt;
  return quantile(std::move(shares), 0.25);
}

}  // namespace opvet

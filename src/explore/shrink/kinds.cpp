#include "explore/shrink/kinds.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "explore/shrink/closeness.hpp"
#include "explore/shrink/limits.hpp"
#include "explore/values/entry_values.hpp"
#include "spec/read/read_contract.hpp"

namespace opvet::explorer {
namespace {

// Models' values lie well inside these bounds, and no square or product of two such values leaves the dtype's range.
ValueLimits ordinary_values(DType dtype) {
  return dtype == DType::float16 ? ValueLimits{true, 200, 1e-2} : ValueLimits{true, 1e4, 1e-12};
}

// The exponential of a value up to this is an ordinary number.
double ordinary_exponent(DType dtype) { return dtype == DType::float16 ? 5 : 50; }

// Some dozens of float32 roundings of 1, as oneDNN's logarithm has.
constexpr double kRoundingsOfOne = 1e-5;
// A larger extra allowance would hide real faults on ordinary values, so none is offered.
constexpr double kMostUsefulExtra = 0.1;
// Another order of adding changes an error by a small factor. One that only a layout brings, and that is so many times
// the allowed error, comes from reading other entries.
constexpr double kRatioOfMisreading = 10;
// An extra_abs also excuses small results, so an extra_rel that is up to this many times as large is the sharper.
constexpr double kCostOfExtraAbs = 16;

// The limits of ordinary values that the case breaks, and no others.
ValueLimits broken_limits(const ExploredCase& explored, const CaseResult& result, std::uint64_t seed) {
  const ValueLimits ordinary = ordinary_values(explored.dtype());
  ValueLimits broken;
  const Case realised = explored.realise(result.id, seed);
  for (std::size_t i = 0; i < realised.inputs.size(); ++i) {
    const InputRecipe& input = realised.inputs[i];
    if (!is_float(input.type.dtype) || explored.has_plain_values(i)) continue;
    if (explored.is_mask(i)) {
      broken.finite |= !fully_masked_rows(input.values.values(), input.type.shape).empty();
      continue;
    }
    double largest = 0;
    double least = kInfinity;
    for (const double value : input.values.values()) {
      broken.finite |= !std::isfinite(value);
      if (std::isfinite(value) && value != 0) {
        largest = std::max(largest, std::fabs(value));
        least = std::min(least, std::fabs(value));
      }
    }
    if (largest > ordinary.max_abs) broken.max_abs = ordinary.max_abs;
    // Ordinary float16 values have some below its bound, so there all must be.
    if (largest > 0 && (explored.dtype() == DType::float16 ? largest : least) < ordinary.min_abs)
      broken.min_abs = ordinary.min_abs;
  }
  if (explored.value_of(kCotangentScale) == static_cast<Index>(CotangentScale::large))
    broken.max_abs = ordinary.max_abs;
  return broken;
}

Limit limit_beyond(const ValueLimits& limits) {
  std::vector<std::string> keys;
  if (limits.finite) keys.emplace_back(R"("finite": true)");
  if (std::isfinite(limits.max_abs)) keys.push_back(fmt::format(R"("max_abs": {})", limits.max_abs));
  if (limits.min_abs > 0) keys.push_back(fmt::format(R"("min_abs": {})", limits.min_abs));
  const bool is_only_finite = limits == ValueLimits{.finite = true};
  return {is_only_finite ? FailureKind::nonfinite : FailureKind::range, fmt::format("{{{}}}", fmt::join(keys, ", "))};
}

Diagnosis accepted_within(const ValueLimits& limits) {
  const Limit limit = limit_beyond(limits);
  return {limit.kind, limit.promises};
}

bool is_view(Layout layout) { return layout != Layout::contiguous && layout != Layout::as_given; }

// A softmax need not run along the last axis, so its rows may be fully masked though those of the input are not.
// Subtracting the largest of such a row gives NaN.
bool fails_for_fully_masked_row(const ExploredCase& explored, const CaseResult& result) {
  return explored.holds_minus_infinity() && excess_of(result).is_only_nan_for_infinity;
}

// The exact value is no number of the dtype, though the inputs are ordinary.
Diagnosis of_unanswered_entries(const CheckResult& check) {
  const bool is_nan =
      std::ranges::any_of(check.worst, [](const Mismatch& entry) { return std::isnan(entry.expected); });
  return {is_nan ? FailureKind::nonfinite : FailureKind::range, accepted_within({.finite = true}).promises};
}

class Diagnoser {
 public:
  Diagnoser(const CaseResult& result, const DeviceRunner& runner)
      : runner_(runner), id_(result.id), symptom_(symptom_of(result, runner.options.timeout)) {}

  Diagnosis of(const ExploredCase& explored, const CaseResult& result) const {
    if (result.kind == FailureKind::refused) return of_refusal(explored);
    const bool is_mild = is_close(result) || is_tiny_error(result);
    if (is_mild && misreads_layout(explored, result)) return {};
    const ValueLimits broken = broken_limits(explored, result, runner_.options.seed);
    if (is_tiny_error(result) && broken == ValueLimits()) {
      const bool is_wrong = !is_close(result) && is_far_off(explored.with_plain_values());
      return {is_wrong ? FailureKind::wrong : FailureKind::accuracy};
    }
    const Excess excess = excess_of(result);
    std::vector<ValueLimits> trials;
    if (broken.finite) trials.push_back({.finite = true});
    if (const ValueLimits range{broken.finite, broken.max_abs, broken.min_abs}; range != ValueLimits{broken.finite})
      trials.push_back(range);
    if (excess.is_only_at_extremes && !excess.is_only_unanswered && !broken.finite)
      trials.push_back({.max_abs = ordinary_exponent(explored.dtype())});
    Diagnosis diagnosis{is_mild ? FailureKind::accuracy : FailureKind::wrong};
    const CaseResult* last = &result;
    for (const ValueLimits& limits : trials) {
      const ExploredCase within = explored.within(limits);
      const CaseResult tamed = judge(within);
      // A crash may have left the device unusable, so that nothing fails any more.
      if (result.status == Status::error && tamed.status > Status::error) return {};
      if (!fails_beyond_limits(tamed)) return accepted_within(limits);
      // The limit must not hide what is left without it.
      const bool is_wrong = is_far_off(within, tamed);
      const bool is_as_inaccurate =
          is_close(result) && kSpanOfOneInaccuracy * excess_of(tamed).distance > excess.distance;
      diagnosis.kind = is_wrong ? FailureKind::wrong : FailureKind::accuracy;
      diagnosis.ordinary = {within, tamed};
      if (!is_wrong && !is_as_inaccurate && !diagnosis.limit) diagnosis.limit = limit_beyond(limits);
      last = &diagnosis.ordinary.value().second;
    }
    if (fails_for_fully_masked_row(explored, *last)) return accepted_within({.finite = true});
    if (!excess_of(*last).is_only_unanswered) return diagnosis;
    return broken.finite ? accepted_within({.finite = true}) : of_unanswered_entries(*last->first_failure());
  }

 private:
  CaseResult judge(const ExploredCase& explored) const {
    return runner_.judge(explored, id_, runner_.timeout_of_probes(symptom_), manner_of_probes(symptom_));
  }

  Diagnosis of_refusal(const ExploredCase& explored) const {
    const bool is_about_layout =
        explored.has_layout(is_view) && !is_refusal(judge(explored.with_simplest(ChoiceKind::layout)));
    return {FailureKind::refused, is_about_layout ? R"({"layouts": ["contiguous"]})" : ""};
  }

  // Values that are all much alike, as with a large offset, make a wrong stride look like a small error.
  bool misreads_layout(const ExploredCase& explored, const CaseResult& result) const {
    if (!explored.has_layout(is_view)) return false;
    if (explored.unusual_entries() > 0 && is_far_off(explored.with_plain_values())) return true;
    // Without its repeated slices, it would have other values.
    const bool repeats = explored.has_layout([](Layout layout) { return layout == Layout::broadcast; });
    return !repeats && result.first_failure()->ratio > kRatioOfMisreading &&
           judge(explored.with_simplest(ChoiceKind::layout)).status == Status::passed;
  }

  bool is_far_off(const ExploredCase& explored) const { return is_far_off(explored, judge(explored)); }

  bool is_far_off(const ExploredCase& explored, const CaseResult& result) const {
    if (!fails_beyond_limits(result) || is_close(result)) return false;
    return explored.unusual_entries() == 0 || !is_tiny_error(result) || is_far_off(explored.with_plain_values());
  }

  const DeviceRunner& runner_;
  std::string id_;
  Symptom symptom_;
};

}  // namespace

std::optional<Diagnosis> plain_diagnosis(const ExploredCase& explored, const CaseResult& result, std::uint64_t seed) {
  if (result.kind == FailureKind::refused) return std::nullopt;
  if (result.kind) return Diagnosis{*result.kind, result.promises};
  const Excess excess = excess_of(result);
  if (is_close(result) && explored.has_layout(is_view)) return std::nullopt;
  try {
    if (broken_limits(explored, result, seed) != ValueLimits()) return std::nullopt;
  } catch (const InputError&) {
    // It has no values that could excuse it.
  }
  if (is_close(result) && is_tiny_error(result)) return Diagnosis{FailureKind::accuracy};
  if (is_tiny_error(result) || excess.is_only_at_extremes || excess.is_only_unanswered ||
      fails_for_fully_masked_row(explored, result))
    return std::nullopt;
  return Diagnosis{is_close(result) ? FailureKind::accuracy : FailureKind::wrong};
}

Diagnosis diagnose(const ExploredCase& explored, const CaseResult& result, const DeviceRunner& runner) {
  const std::optional<Diagnosis> plain = plain_diagnosis(explored, result, runner.options.seed);
  return plain ? *plain : Diagnoser(result, runner).of(explored, result);
}

bool is_tiny_error(const CaseResult& result) { return excess_of(result).abs_beside_rel.front() <= kRoundingsOfOne; }

bool passes_as_normwise(const ExploredCase& explored, const CaseResult& result, const DeviceRunner& runner) {
  if (result.kind || result.status != Status::failed || !std::isfinite(excess_of(result).abs_beside_rel.front()))
    return false;
  const CaseRunner& judge = runner.case_runner;
  Case spec = explored.realise(result.id, runner.options.seed);
  spec.contract = overlaid(spec.contract, allowing_normwise(result, judge.contracts(runner.device).of(spec)));
  return !is_failure(judge.judge(spec, runner.device).status);
}

Inaccuracy inaccuracy_of(const CaseResult& result) {
  const CheckResult* check = result.first_failure();
  return {excess_of(result), check != nullptr ? check->ulp : std::nullopt};
}

std::string promises_for_accuracy(const std::vector<Inaccuracy>& inaccuracies, const Contract& in_force) {
  Contract promises;
  Excess all;
  double ulp = 0;
  for (const Inaccuracy& one : inaccuracies) {
    if (in_force.max_ulp && one.ulp) {
      ulp = std::max({ulp, *one.ulp, *in_force.max_ulp});
    } else {
      all.include(one.excess);
    }
  }
  const auto cost = [&](std::size_t step) { return extra_at(step) + kCostOfExtraAbs * all.abs_beside_rel.at(step); };
  std::size_t best = 0;
  for (std::size_t step = 1; step < kExtraSteps; ++step) best = cost(step) < cost(best) ? step : best;
  const double extra_abs = all.abs_beside_rel.at(best);
  const double extra_rms = kMarginOfExtra * all.share_of_rms;
  if (std::min(extra_abs, extra_rms) > kMostUsefulExtra) return "";
  if (ulp > 0) promises.written["max_ulp"] = fmt::to_string(std::ceil(2 * ulp));
  const auto offer = [&](const char* key, double before, double more) {
    if (more > 0) promises.written[key] = fmt::to_string(rounded_up_to_step(before + more));
  };
  // An error that goes with the scale of the tensor needs a far larger extra_abs than the usual scale does.
  if (extra_rms < extra_abs) {
    offer("extra_rms", in_force.extra_rms, extra_rms);
  } else {
    offer("extra_abs", in_force.extra_abs, extra_abs);
    offer("extra_rel", in_force.extra_rel, extra_at(best));
  }
  return promises.text();
}

}  // namespace opvet::explorer

#include "explore/shrink/kinds.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "explore/shrink/closeness.hpp"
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
// An extra_abs over this would hide real faults on ordinary values.
constexpr double kMostUsefulExtraAbs = 0.1;
// An extra_abs also excuses small results, so an extra_rel that is up to this many times as large is the sharper.
constexpr double kCostOfExtraAbs = 16;

// The limits of ordinary values that the case breaks, and no others.
ValueLimits broken_limits(const ExploredCase& explored, const CaseResult& result, std::uint64_t seed) {
  const ValueLimits ordinary = ordinary_values(explored.dtype());
  ValueLimits broken;
  for (const InputRecipe& input : explored.realise(result.id, seed).inputs) {
    double largest = 0;
    double least = kInfinity;
    for (const double value : is_float(input.type.dtype) ? input.values.values() : std::vector<double>()) {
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

Diagnosis accepted_within(const ValueLimits& limits) {
  if (limits.finite) return {FailureKind::nonfinite, R"({"finite": true})"};
  std::vector<std::string> keys;
  if (std::isfinite(limits.max_abs)) keys.push_back(fmt::format(R"("max_abs": {})", limits.max_abs));
  if (limits.min_abs > 0) keys.push_back(fmt::format(R"("min_abs": {})", limits.min_abs));
  return {FailureKind::range, fmt::format("{{{}}}", fmt::join(keys, ", "))};
}

bool has_useful_extras(const Excess& excess) { return excess.abs_beside_rel.back() <= kMostUsefulExtraAbs; }

double rounded_up_to_step(double value) {
  for (std::size_t step = 0; step < kExtraSteps; ++step) {
    if (extra_at(step) >= value) return extra_at(step);
  }
  return std::pow(10, std::ceil(std::log10(value)));
}

class Diagnoser {
 public:
  Diagnoser(const CaseResult& result, const DeviceRunner& runner)
      : runner_(runner), id_(result.id), symptom_(symptom_of(result, runner.options.timeout)) {}

  Diagnosis of(const ExploredCase& explored, const CaseResult& result) const {
    const Excess excess = excess_of(result);
    if (is_tiny_error(result))
      return {is_far_off(explored.with_plain_values()) ? FailureKind::wrong : FailureKind::accuracy};
    const ValueLimits broken = broken_limits(explored, result, runner_.options.seed);
    std::vector<ValueLimits> trials;
    if (broken.finite) trials.push_back({.finite = true});
    if (const ValueLimits range{false, broken.max_abs, broken.min_abs}; range != ValueLimits()) trials.push_back(range);
    if (excess.is_only_at_extremes && !broken.finite)
      trials.push_back({.max_abs = ordinary_exponent(explored.dtype())});
    for (const ValueLimits& limits : trials) {
      const CaseResult tamed = judge(explored.within(limits));
      if (is_far_off(explored.within(limits), tamed)) continue;
      const bool is_as_inaccurate = is_close(result) && is_failure(tamed.status) &&
                                    kSpanOfOneInaccuracy * excess_of(tamed).distance > excess.distance;
      if (!is_as_inaccurate) return accepted_within(limits);
      return {FailureKind::accuracy, has_useful_extras(excess) ? "" : accepted_within(limits).promises};
    }
    return {is_close(result) ? FailureKind::accuracy : FailureKind::wrong};
  }

 private:
  CaseResult judge(const ExploredCase& explored) const {
    return runner_.judge(explored, id_, runner_.timeout_of_probes(symptom_));
  }

  bool is_far_off(const ExploredCase& explored) const { return is_far_off(explored, judge(explored)); }

  bool is_far_off(const ExploredCase& explored, const CaseResult& result) const {
    if (!is_failure(result.status) || is_close(result)) return false;
    return explored.unusual_entries() == 0 || !is_tiny_error(result) || is_far_off(explored.with_plain_values());
  }

  const DeviceRunner& runner_;
  std::string id_;
  Symptom symptom_;
};

}  // namespace

std::optional<Diagnosis> plain_diagnosis(const ExploredCase& explored, const CaseResult& result, std::uint64_t seed) {
  const Excess excess = excess_of(result);
  if (is_close(result) && is_tiny_error(result)) return Diagnosis{FailureKind::accuracy};
  const CheckResult* check = result.first_failure();
  if (check != nullptr && check->check == "output" && excess.is_only_at_non_finite)
    return accepted_within({.finite = true});
  if (is_tiny_error(result) || excess.is_only_at_extremes) return std::nullopt;
  try {
    if (broken_limits(explored, result, seed) != ValueLimits()) return std::nullopt;
  } catch (const InputError&) {
    // It has no values that could excuse it.
  }
  return Diagnosis{is_close(result) ? FailureKind::accuracy : FailureKind::wrong};
}

Diagnosis diagnose(const ExploredCase& explored, const CaseResult& result, const DeviceRunner& runner) {
  const std::optional<Diagnosis> plain = plain_diagnosis(explored, result, runner.options.seed);
  return plain ? *plain : Diagnoser(result, runner).of(explored, result);
}

bool is_tiny_error(const CaseResult& result) { return excess_of(result).abs_beside_rel.front() <= kRoundingsOfOne; }

Inaccuracy inaccuracy_of(const CaseResult& result, const Diagnosis& diagnosis) {
  const CheckResult* check = result.first_failure();
  return {excess_of(result), check != nullptr ? check->ulp : std::nullopt, diagnosis.promises};
}

std::string promises_for_accuracy(const std::vector<Inaccuracy>& inaccuracies, const Contract& in_force) {
  Contract promises;
  Excess all;
  double ulp = 0;
  for (const Inaccuracy& one : inaccuracies) {
    if (!one.promises.empty()) {
      promises = overlaid(promises, parse_contract(one.promises));
    } else if (in_force.max_ulp && one.ulp) {
      ulp = std::max({ulp, *one.ulp, *in_force.max_ulp});
    } else {
      all.include(one.excess);
    }
  }
  const auto cost = [&](std::size_t step) { return extra_at(step) + kCostOfExtraAbs * all.abs_beside_rel.at(step); };
  std::size_t best = 0;
  for (std::size_t step = 1; step < kExtraSteps; ++step) best = cost(step) < cost(best) ? step : best;
  if (ulp > 0) promises.written["max_ulp"] = fmt::to_string(std::ceil(2 * ulp));
  if (const double extra = all.abs_beside_rel.at(best); extra > 0)
    promises.written["extra_abs"] = fmt::to_string(rounded_up_to_step(in_force.extra_abs + extra));
  if (best > 0) promises.written["extra_rel"] = fmt::to_string(rounded_up_to_step(in_force.extra_rel + extra_at(best)));
  return promises.text();
}

}  // namespace opvet::explorer

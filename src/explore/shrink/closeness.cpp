#include "explore/shrink/closeness.hpp"

#include <algorithm>

#include "graph/op.hpp"
#include "judge/compare/excess.hpp"

namespace opvet::explorer {
namespace {

// A few steps in bfloat16 err by up to this share, and by as many of its own roundings in a case of that dtype.
constexpr double kCloseDistance = 1.0 / 64;
constexpr double kCloseRoundings = 16;
// A tensor of fewer entries has no telling rms. Where its terms cancel, the derived allowance tells their size: it is
// about this many of their roundings.
constexpr Index kLeastEntriesOfRms = 16;
constexpr double kRoundingsOfAllowance = 64;
// An error of a few allowances is close, whatever those are.
constexpr double kCloseRatio = 4;

Excess excess_of_check(const CheckResult& check, DType dtype) {
  if (check.check != "guard" && check.excess) return *check.excess;
  if (check.check != "guard" && !check.worst.empty()) return opvet::excess_of(check.worst, 0, dtype);
  Excess infinite{.distance = kInfinity,
                  .share_of_rms = kInfinity,
                  .is_only_unanswered = false,
                  .is_only_nan_for_infinity = false,
                  .is_only_not_finite = false,
                  .is_only_at_extremes = false};
  infinite.abs_beside_rel.fill(kInfinity);
  return infinite;
}

}  // namespace

DType float_dtype_of(const CaseResult& result) {
  const DType dtype = parse_dtype(result.dtype).value_or(DType::float32);
  return is_float(dtype) ? dtype : DType::float32;
}

Excess excess_of(const CaseResult& result) {
  if (!has_failure(result.checks)) return excess_of_check({}, DType::float32);
  Excess all;
  for (const CheckResult& check : result.checks) {
    if (is_failure(check.status)) all.include(excess_of_check(check, float_dtype_of(result)));
  }
  return all;
}

bool is_close(const CaseResult& result) {
  const DType dtype = float_dtype_of(result);
  const double unit = unit_roundoff(dtype);
  const double close_distance = std::max(kCloseDistance, kCloseRoundings * unit);
  const double close_ratio =
      std::max(kCloseRatio, kCloseDistance / (kRoundingsOfAllowance * std::max(unit, unit_roundoff(DType::float32))));
  const auto is_far = [&](const CheckResult& check) {
    if (!is_failure(check.status)) return false;
    const Excess excess = excess_of_check(check, dtype);
    const bool goes_by_terms = check.entries < kLeastEntriesOfRms && result.has_derived_allowance;
    return !std::isfinite(excess.abs_beside_rel.front()) ||
           (excess.distance > close_distance &&
            check.ratio.value_or(kInfinity) > (goes_by_terms ? close_ratio : kCloseRatio));
  };
  return has_failure(result.checks) && std::ranges::none_of(result.checks, is_far);
}

}  // namespace opvet::explorer

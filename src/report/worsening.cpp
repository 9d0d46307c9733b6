#include "report/worsening.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace opvet {
namespace {

// Another machine or order of summing changes an error by a small factor, and other inputs by a large one.
constexpr double kGrowthOnSameInputs = 10;
constexpr double kGrowthOnOtherInputs = 1000;
// A later opvet may allow less, which raises every ratio. So the error itself must have grown by this much too.
constexpr double kLeastGrowthOfError = 3;

bool may_be_same_guard(const CheckResult& a, const CheckResult& b) {
  return a.guard == b.guard || a.guard == Guard::unknown || b.guard == Guard::unknown;
}

// An infinity or a NaN on either side.
bool has_non_finite_error(const CheckResult& check) {
  return std::ranges::any_of(check.worst,
                             [](const Mismatch& entry) { return !std::isfinite(entry.actual - entry.expected); });
}

bool is_far_larger(const CheckResult& earlier, const CheckResult& now, double growth) {
  if (earlier.worst.empty() || now.worst.empty()) return false;
  const Mismatch& before = earlier.worst[0];
  const Mismatch& after = now.worst[0];
  const double absolute = std::fabs((after.actual - after.expected) / (before.actual - before.expected));
  if (before.allowed == 0 || after.allowed == 0) return absolute > growth;
  const double relative = absolute * std::fabs(before.expected / after.expected);
  return absolute * before.allowed / after.allowed > growth && std::fmax(absolute, relative) > kLeastGrowthOfError;
}

std::string worsening_of_check(const CheckResult& earlier, const CheckResult& now, double growth) {
  if (has_non_finite_error(now) && !has_non_finite_error(earlier)) return "is off by NaN or infinity, and was not";
  if (is_far_larger(earlier, now, growth)) return "is much further off than it was";
  const bool has_spread = earlier.mismatches > 0 && earlier.source == now.source &&
                          static_cast<double>(now.mismatches) > growth * static_cast<double>(earlier.mismatches);
  return has_spread ? fmt::format("is wrong in {} entries, and was in {}", now.mismatches, earlier.mismatches) : "";
}

}  // namespace

std::string worsening_of(const CaseResult& earlier, const CaseResult& now, bool has_same_inputs) {
  // Two shrunk cases share just their first failure.
  const bool is_only_shrunk = earlier.has_only_shrunk_checks();
  if (is_only_shrunk && earlier.smallest != now.smallest) {
    const auto first_failure = [](const CaseResult& result) {
      const CheckResult* check = result.first_failure();
      return check == nullptr ? "" : check->subject();
    };
    return first_failure(earlier) == first_failure(now) ? "" : first_failure(now) + " fails, and did not";
  }
  const std::vector<CheckResult>& before = earlier.checks_as_found();
  const std::vector<CheckResult>& after = is_only_shrunk ? now.checks : now.checks_as_found();
  // Under --strict a case also fails for checks without a verdict.
  const bool fails_for_gaps = std::ranges::none_of(after, is_failure, &CheckResult::status);
  for (const CheckResult& check : after) {
    if (fails_for_gaps ? check.status == Status::passed : !is_failure(check.status)) continue;
    const auto same = std::ranges::find_if(before, [&](const CheckResult& other) {
      return other.check == check.check && other.tensor == check.tensor && other.status == check.status &&
             may_be_same_guard(other, check);
    });
    if (same == before.end()) {
      return fmt::format("{} {}", check.subject(),
                         fails_for_gaps ? "has no verdict, and had one" : "fails in a way that it did not");
    }
    const std::string worse =
        worsening_of_check(*same, check, has_same_inputs ? kGrowthOnSameInputs : kGrowthOnOtherInputs);
    if (!worse.empty()) return check.subject() + " " + worse;
  }
  return "";
}

bool is_graver_finding(const CaseResult& earlier, const CaseResult& now) {
  if (earlier.kind && now.kind && *now.kind < *earlier.kind) return true;
  if (!earlier.needs.empty() && !now.smallest.empty() && now.needs.empty()) return true;
  const CheckResult* before = earlier.first_failure();
  const CheckResult* after = now.first_failure();
  return before != nullptr && after != nullptr && has_non_finite_error(*after) && !has_non_finite_error(*before);
}

}  // namespace opvet

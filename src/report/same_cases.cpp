#include "report/same_cases.hpp"

#include <algorithm>

#include "report/result_index.hpp"

namespace opvet {
namespace {

std::pair<std::string, std::string> suite_and_op(const CaseResult& result) {
  return {std::get<0>(key_of(result)), result.op};
}

// A later release may have added choices.
bool has_same_choices(const CaseResult& earlier, const CaseResult& now) {
  return !earlier.choices.empty() && std::ranges::includes(now.choices, earlier.choices);
}

bool has_other_shapes(const CaseResult& earlier, const CaseResult& now) {
  if (earlier.has_only_shrunk_checks() || now.has_only_shrunk_checks()) return false;
  return std::ranges::any_of(earlier.checks_as_found(), [&](const CheckResult& before) {
    return std::ranges::any_of(now.checks_as_found(), [&](const CheckResult& after) {
      return before.check == after.check && before.tensor == after.tensor && before.entries > 0 && after.entries > 0 &&
             before.shape != after.shape;
    });
  });
}

bool are_different_cases(const CaseResult& earlier, const CaseResult& now) {
  if (!earlier.choices.empty() && !now.choices.empty()) return !has_same_choices(earlier, now);
  return earlier.dtype != now.dtype || has_other_shapes(earlier, now);
}

}  // namespace

SameCases::SameCases(const Report& earlier, const Report& report) {
  std::set<std::pair<std::string, std::string>> explored;
  for (const CaseResult& result : earlier.results) {
    if (result.is_explored_failure()) explored.insert(suite_and_op(result));
  }
  const ResultIndex index(earlier);
  for (const CaseResult& result : report.results) {
    const CaseResult* before = index.find(key_of(result));
    if (before != nullptr && explored.contains(suite_and_op(result)) && are_different_cases(*before, result))
      redrawn_.insert(suite_and_op(result));
  }
}

bool SameCases::operator()(const CaseResult& earlier, const CaseResult& now) const {
  return has_same_choices(earlier, now) || !redrawn_.contains(suite_and_op(now));
}

}  // namespace opvet

#include "explore/planned_case.hpp"

#include <algorithm>

#include "explore/shrink/limits.hpp"

namespace opvet::explorer {

bool is_refused_by_kernel(const std::optional<CaseResult>& result) {
  return result && (result->status == Status::skipped ? is_refusal(*result) : result->kind == FailureKind::refused);
}

bool PlannedCase::is_refused() const {
  return subject->reference && subject->reference->is_baseline() &&
         std::ranges::any_of(results, [](const std::optional<CaseResult>& result) {
           return result && result->skip_cause == SkipCause::refused_variant;
         });
}

bool PlannedCase::needs_another() const {
  return is_refused() || std::ranges::all_of(results, [](const std::optional<CaseResult>& result) {
           if (is_refused_by_kernel(result)) return true;
           return result && result->status >= Status::skipped &&
                  (!result->checks.empty() || result->skip_cause == SkipCause::outside_contract ||
                   result->skip_cause == SkipCause::refused_variant);
         });
}

void PlannedCase::count_in(Refusals& refusals) const {
  if (is_refused()) {
    ++refusals.by_baseline;
  } else if (std::ranges::any_of(results, is_refused_by_kernel)) {
    ++refusals.by_kernel;
  } else if (!needs_another()) {
    refusals.add_taken(settings);
  }
  for (const std::optional<CaseResult>& result : results) {
    if (result && !result->checks.empty() && result->checks.back().is_beyond_opvet)
      refusals.beyond_opvet.insert(result->checks.back().message.substr(0, result->checks.back().message.find('\n')));
  }
  for (const auto& [device, variant] : taken) refusals.choices.insert(variant.changed.begin(), variant.changed.end());
}

}  // namespace opvet::explorer

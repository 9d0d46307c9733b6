#include "explore/search_start.hpp"

#include <algorithm>

#include "explore/shrink/kinds.hpp"
#include "explore/shrink/limits.hpp"

namespace opvet::explorer {
namespace {

bool is_right(const std::optional<CaseResult>& result) {
  return result && (result->status == Status::passed || (result->kind && is_otherwise_right(*result->kind)));
}

bool is_plainly_wrong(const PlannedCase& planned, const CaseResult& result, std::uint64_t seed) {
  if (!fails_beyond_limits(result)) return false;
  const std::optional<Diagnosis> diagnosis = plain_diagnosis(planned.explored(), result, seed);
  return diagnosis && diagnosis->kind == FailureKind::wrong;
}

bool has_judged_gradient(const CaseResult& result) {
  return std::ranges::any_of(
      result.checks, [](const CheckResult& check) { return check.check == "grad" && check.status < Status::skipped; });
}

}  // namespace

SearchStart::SearchStart(const Subject& subject, std::span<const PlannedCase> cases, std::size_t first,
                         std::uint64_t seed, bool past_failures) {
  for (std::size_t device = 0; device < cases.front().results.size(); ++device) {
    SearchedDevice searched{device, false};
    bool has_passed = false;
    bool has_failed = false;
    for (const PlannedCase& planned : cases) {
      const std::optional<CaseResult>& result = planned.results[device];
      if (planned.subject != &subject || !result) continue;
      has_passed |= is_right(result);
      searched.has_gradient |= has_judged_gradient(*result);
      // Each further crash would cost a worker, and each hang a time-out.
      const bool counts = !past_failures || result->status == Status::error;
      has_failed = has_failed || (counts && is_plainly_wrong(planned, *result, seed));
    }
    if (has_passed && !has_failed) devices.push_back(searched);
  }
  for (const PlannedCase& planned : cases.subspan(first)) {
    const auto has_passed = [&](const SearchedDevice& device) { return is_right(planned.results[device.number]); };
    if (planned.subject == &subject && std::ranges::all_of(devices, has_passed)) passed.push_back(planned.explored());
  }
}

}  // namespace opvet::explorer

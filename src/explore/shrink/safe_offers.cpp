#include "explore/shrink/safe_offers.hpp"

#include "base/error.hpp"
#include "explore/shrink/closeness.hpp"
#include "explore/shrink/limits.hpp"
#include "spec/read/read_contract.hpp"

namespace opvet::explorer {
namespace {

bool is_still_wrong(const Failure& wrong, const Contract& offered, const CaseRunner& runner) {
  Case spec = wrong.explored.realise(wrong.result->id, runner.options().seed);
  spec.contract = overlaid(spec.contract, offered);
  if (!reason_outside(offered, spec, input_values(spec)).empty()) return false;
  // No allowance excuses a crash, a hang or a missing result, and none of them need come again.
  const CheckResult* check = wrong.result->first_failure();
  if (check == nullptr || (check->mismatches == 0 && !check->trend)) return true;
  const CaseResult result = past_limits(spec, runner.judge(spec, wrong.device), runner, wrong.device);
  return fails_beyond_limits(result) && !is_close(result);
}

bool is_safe(const std::vector<std::string>& offers, const std::vector<Failure>& failures, const CaseRunner& runner) {
  try {
    const Contract offered = accepting_all({}, offers);
    return std::ranges::all_of(failures, [&](const Failure& failure) {
      const CaseResult& result = *failure.result;
      if (!result.duplicate_of.empty()) return true;
      return failure.explored.subject().is_inside(offered) &&
             (result.kind != FailureKind::wrong || is_still_wrong(failure, offered, runner));
    });
  } catch (const InputError&) {
    return false;  // the keys contradict each other, or the contract in force
  }
}

}  // namespace

void withdraw_unsafe_offers(const std::vector<Failure>& failures, const CaseRunner& runner) {
  std::vector<std::string> safe;
  for (const Failure& failure : failures) {
    const std::string offer = failure.result->promises;
    if (offer.empty() || std::ranges::count(safe, offer) > 0) continue;
    safe.push_back(offer);
    if (is_safe(safe, failures, runner)) continue;
    safe.pop_back();
    for (const Failure& other : failures) {
      if (other.result->promises == offer) other.result->promises.clear();
    }
  }
}

}  // namespace opvet::explorer

#include "report/known.hpp"

#include <algorithm>
#include <map>

#include "report/worsening.hpp"

namespace opvet {
namespace {

// All of a failure but its case: the op, the device, and the first check and tensor that failed.
auto fault_of(const CaseResult& result) {
  const CheckResult* check = result.first_failure();
  const bool has_check = check != nullptr;
  const auto [suite, id, device] = key_of(result);
  return std::tuple(suite, result.op, device, result.status, has_check ? check->check : "",
                    has_check ? check->tensor : "");
}

}  // namespace

bool is_explored_failure(const CaseResult& result) { return result.rerun.size() > 1 && result.rerun[1] == "explore"; }

Changes changes_since(const Report& earlier, const Report& report) {
  // In another edition, an id of explore's names another case.
  const auto is_renumbered = [&](const CaseResult& result) {
    return earlier.edition != report.edition && is_explored_failure(result);
  };
  std::map<ResultKey, const CaseResult*> failures;
  std::map<decltype(fault_of({})), ResultKey> faults;
  for (const CaseResult& result : earlier.results) {
    if (is_renumbered(result)) {
      faults.emplace(fault_of(result), key_of(result));
    } else if (is_failure(result.status)) {
      failures.emplace(key_of(result), &result);
    }
  }
  auto absent_faults = faults;
  Changes changes{.compared = true};
  for (const CaseResult& result : report.results) {
    const ResultKey key = key_of(result);
    const auto before = failures.extract(key);
    if (is_renumbered(result)) absent_faults.erase(fault_of(result));
    const bool failed_before = before && before.mapped()->status == result.status;
    const std::string worse = failed_before ? worsening_of(*before.mapped(), result, earlier.seed == report.seed) : "";
    if (!worse.empty()) changes.worse.emplace(key, worse);
    if (is_renumbered(result) ? faults.contains(fault_of(result)) : failed_before && worse.empty()) {
      changes.known.insert(key);
    } else if (is_failure(result.status)) {
      changes.added.push_back(key);
    } else if (before) {
      (result.status == Status::passed ? changes.fixed : changes.vanished).push_back(key);
    }
  }
  if (report.complete && (!report.shard || report.shard->count == 1)) {
    for (const auto& failure : failures) changes.vanished.push_back(failure.first);
    for (const auto& fault : absent_faults) changes.vanished.push_back(fault.second);
  }
  return changes;
}

}  // namespace opvet

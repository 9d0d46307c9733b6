#include "report/known.hpp"

#include <algorithm>

#include "report/result_index.hpp"
#include "report/same_cases.hpp"
#include "report/worsening.hpp"

namespace opvet {
namespace {

// All of a failure but its case: the op, the device, and the first check and tensor that failed.
auto symptom_of(const CaseResult& result) {
  const CheckResult* check = result.first_failure();
  const bool has_check = check != nullptr;
  const auto [suite, id, device] = key_of(result);
  return std::tuple(suite, result.op, device, result.status, has_check ? check->check : "",
                    has_check ? check->tensor : "");
}

bool is_same_finding(const CaseResult& earlier, const CaseResult& now) {
  return symptom_of(earlier) == symptom_of(now) && earlier.needs == now.needs && !is_graver_finding(earlier, now);
}

class ReportComparison {
 public:
  ReportComparison(const Report& earlier, const Report& report)
      : earlier_(earlier), report_(report), before_(earlier), now_(report), are_same_cases_(earlier, report) {}

  Changes changes() {
    for (const CaseResult& result : report_.results) compare_with_same_case(result);
    for (const CaseResult& result : earlier_.results) {
      if (result.is_explored_failure() && !rerun_findings_.contains(&before_.finding_of(result)))
        findings_not_rerun_.insert(&before_.finding_of(result));
    }
    for (const CaseResult& result : report_.results) {
      if (!is_failure(result.status)) continue;
      if (earlier_run_of(result) == nullptr && has_known_fault(result)) changes_.known.insert(key_of(result));
      if (!changes_.is_known(result)) changes_.added.push_back(key_of(result));
    }
    if (report_.complete && (!report_.shard || report_.shard->count == 1)) add_absent_failures();
    return changes_;
  }

 private:
  // Null where the earlier report did not have this case.
  const CaseResult* earlier_run_of(const CaseResult& result) const {
    const CaseResult* before = before_.find(key_of(result));
    return before != nullptr && are_same_cases_(*before, result) ? before : nullptr;
  }

  void compare_with_same_case(const CaseResult& result) {
    const CaseResult* before = earlier_run_of(result);
    if (before == nullptr || !is_failure(before->status)) return;
    const ResultKey key = key_of(result);
    rerun_findings_.insert(&before_.finding_of(*before));
    if (!is_failure(result.status))
      (result.status == Status::passed ? changes_.fixed : changes_.vanished).push_back(key);
    if (result.status != before->status) return;
    if (const std::string worse = worsening_of(*before, result, earlier_.seed == report_.seed); !worse.empty()) {
      changes_.worse.emplace(key, worse);
      return;
    }
    changes_.known.insert(key);
    lasting_findings_.insert(&before_.finding_of(*before));
  }

  // For a case that the earlier report did not have.
  bool has_known_fault(const CaseResult& result) {
    if (!result.is_explored_failure()) return false;
    const CaseResult& finding = now_.finding_of(result);
    bool is_known = std::ranges::any_of(lasting_findings_,
                                        [&](const CaseResult* earlier) { return is_same_finding(*earlier, finding); });
    for (const CaseResult* earlier : findings_not_rerun_) {
      if (!may_be_same_finding(*earlier, finding)) continue;
      findings_met_again_.insert(earlier);
      is_known = true;
    }
    return is_known;
  }

  // Other cases may shrink to other conditions, so a finding that has not run again goes by its symptom. One that has
  // come back with its own conditions stands for no other of that kind.
  bool may_be_same_finding(const CaseResult& earlier, const CaseResult& now) const {
    if (is_same_finding(earlier, now)) return true;
    return symptom_of(earlier) == symptom_of(now) && !is_graver_finding(earlier, now) &&
           std::ranges::none_of(findings_now_, [&](const CaseResult* other) {
             return other->kind == now.kind && is_same_finding(earlier, *other);
           });
  }

  void add_absent_failures() {
    for (const CaseResult& before : earlier_.results) {
      const CaseResult* now = now_.find(key_of(before));
      const bool has_run_again = now != nullptr && are_same_cases_(before, *now);
      if (is_failure(before.status) && !has_run_again && !findings_met_again_.contains(&before_.finding_of(before)))
        changes_.vanished.push_back(key_of(before));
    }
  }

  const Report& earlier_;
  const Report& report_;
  ResultIndex before_;
  ResultIndex now_;
  SameCases are_same_cases_;
  Changes changes_{.compared = true};
  std::vector<const CaseResult*> findings_now_ = findings_of(report_);
  // Of the earlier report.
  std::set<const CaseResult*> lasting_findings_;  // with a case that fails as it did
  std::set<const CaseResult*> rerun_findings_;
  std::set<const CaseResult*> findings_not_rerun_;
  std::set<const CaseResult*> findings_met_again_;  // those of the last that other cases show
};

}  // namespace

Changes changes_since(const Report& earlier, const Report& report) {
  return ReportComparison(earlier, report).changes();
}

}  // namespace opvet

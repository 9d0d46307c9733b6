#include "explore/shrink/prober.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "check/sampling/sampled_checks.hpp"
#include "explore/shrink/closeness.hpp"
#include "explore/shrink/limits.hpp"

namespace opvet::explorer {
namespace {

// Work is counted in entries, so that shrinking ends alike on every machine.
constexpr Index kCallWork = 5'000;       // what a call costs, however small its tensors
constexpr Index kProbeWork = 1'500'000;  // for one failure: 300 small cases, or five of the largest
// For a limit in a test that passes, and so runs on every commit: 20 small cases.
constexpr Index kBriefProbeWork = 20 * kCallWork;
// A crash costs a new worker, and a hang a wait as well.
constexpr int kMostProbeErrors = 16;
constexpr int kMostProbeHangs = 3;
constexpr double kHangSeconds = 1;  // a smaller case that takes this long hangs too
// An error of this many allowances is plainly wrong. Shrinking does not trade such a case for one on the border.
constexpr double kClearRatio = 3;

double clarity_of(const CaseResult& result) {
  const CheckResult* check = result.first_failure();
  return check != nullptr && check->ratio && *check->ratio < kClearRatio ? *check->ratio : kClearRatio;
}

// Whether the check of the symptom ran and passed. A guard that holds leaves no verdict, so any pass stands for it.
bool rules_out(const CaseResult& result, const Symptom& symptom) {
  return std::ranges::any_of(result.checks, [&](const CheckResult& check) {
    const bool is_about_it = check.check == symptom.check && (symptom.tensor.empty() || check.tensor == symptom.tensor);
    return check.status == Status::passed && (is_about_it || symptom.check == "guard");
  });
}

}  // namespace

Symptom symptom_of(const CaseResult& result, double timeout) {
  const bool hangs = result.status == Status::error && result.seconds >= timeout;
  const CheckResult* check = result.first_failure();
  if (check == nullptr) return {.status = result.status, .hangs = hangs};
  return {result.status, check->check, check->tensor, hangs, result.kind};
}

double DeviceRunner::timeout_of_probes(const Symptom& symptom) const {
  return symptom.hangs ? std::min(options.timeout, kHangSeconds) : options.timeout;
}

CaseResult DeviceRunner::judge(const ExploredCase& explored, const std::string& id, double timeout,
                               Manner manner) const {
  try {
    Case realised = explored.realise(id, options.seed);
    // The baseline is asked first, since a kernel may well crash on what is no valid call.
    if (const std::optional<std::string> refusal = explored.subject().refusal_of_baseline(explored, realised))
      return refused(explored, id, *refusal);
    if (manner == Manner::in_new_worker) realised.after = std::make_shared<std::vector<Case>>();
    realised.checks.repeats_calls = manner != Manner::without_repeats;
    CaseResult result =
        past_limits(realised, case_runner.judge(realised, device, timeout), case_runner, device, timeout);
    result.dtype = explored.dtype_name();
    // Higher and forward-mode derivatives are checked where the device has them.
    if (result.status != Status::skipped)
      std::erase_if(result.checks, [](const CheckResult& check) {
        return (check.check == "jvp" || check.check == "hessian" || check.check == "third_order") &&
               check.status == Status::skipped;
      });
    if (!is_failure(result.status)) return result;
    const bool has_raised = result.status == Status::error && !symptom_of(result, timeout).hangs;
    const std::optional<std::string> refusal =
        explored.subject().refusal_of(explored, realised, has_raised ? std::optional(device) : std::nullopt);
    if (is_refusal(result) && !explored.is_given_call()) result.kind = FailureKind::refused;
    // A kernel may take a logarithm or a root of what the user gave as positive, where the reference does not.
    if (fails_beyond_limits(result) && explored.leaves_own_reach() && excess_of(result).is_only_not_finite &&
        !is_failure(judge(explored.with_simplest(ChoiceKind::reach), id, timeout).status))
      result.kind = FailureKind::range;
    return refusal ? refused(explored, id, *refusal) : result;
  } catch (const InputError& error) {
    return skip(explored, id, error.what());
  }
}

CaseResult DeviceRunner::skip(const ExploredCase& explored, const std::string& id, std::string reason,
                              SkipCause cause) const {
  return {.suite = explored.subject().suite,
          .id = id,
          .op = explored.subject().op,
          .dtype = explored.dtype_name(),
          .device = case_runner.address(device).name,
          .status = Status::skipped,
          .message = std::move(reason),
          .skip_cause = cause};
}

Prober::Prober(const DeviceRunner& runner, CaseResult failure, FailureKind kind)
    : runner_(runner),
      failure_(std::move(failure)),
      symptom_(symptom_of(failure_, runner.options.timeout)),
      is_close_(is_close(failure_)),
      timeout_(runner.timeout_of_probes(symptom_)),
      budget_(runner.is_brief && is_limit(kind) ? kBriefProbeWork : kProbeWork) {
  renew();
}

void Prober::renew() {
  work_left_ = budget_;
  errors_left_ = kMostProbeErrors;
}

Probe Prober::probe(const std::optional<ExploredCase>& explored) {
  if (!explored) return Probe::unknown;
  auto found = results_.find(explored->identity());
  if (found == results_.end()) {
    if (work_left_ <= 0 || errors_left_ <= 0 || runner_.should_stop()) return Probe::unknown;
    const Manner manner = manner_of_probes(symptom_);
    found = results_.emplace(explored->identity(), runner_.judge(*explored, failure_.id, timeout_, manner)).first;
    work_left_ -= (kCallWork + explored->entries()) * (is_sampled(found->second.checks) ? kCostOfSampling : 1);
    if (found->second.status == Status::error && !is_refusal(found->second)) {
      errors_left_ -= symptom_of(found->second, timeout_).hangs ? kMostProbeErrors / kMostProbeHangs + 1 : 1;
    }
  }
  const CaseResult& result = found->second;
  const bool is_frozen =
      result.status == Status::passed && symptom_.check == "grad" && explored->is_frozen(symptom_.tensor);
  if (!is_failure(result.status)) return is_frozen || rules_out(result, symptom_) ? Probe::absent : Probe::unknown;
  if (result.kind && is_otherwise_right(*result.kind) && result.kind != symptom_.limit) return Probe::absent;
  if (symptom_of(result, timeout_) != symptom_) return Probe::unknown;
  if (is_close(result) != is_close_) return is_close_ ? Probe::faint : Probe::closer;
  return clarity_of(result) >= std::min(kClearRatio, (1 + clarity_of(failure_)) / 2) ? Probe::same : Probe::faint;
}

bool Prober::confirm(const ExploredCase& explored, bool in_new_worker) {
  const double timeout = runner_.options.timeout;
  const CaseResult& result = results_[explored.identity()] =
      runner_.judge(explored, failure_.id, timeout, in_new_worker ? Manner::in_new_worker : Manner::usual);
  return symptom_of(result, timeout) == symptom_;
}

}  // namespace opvet::explorer

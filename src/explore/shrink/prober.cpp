#include "explore/shrink/prober.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace opvet::explorer {
namespace {

// Work is counted in entries, so that shrinking ends alike on every machine.
constexpr Index kCallWork = 5'000;       // what a call costs, however small its tensors
constexpr Index kProbeWork = 1'500'000;  // for one failure: 300 small cases, or five of the largest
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
  return {result.status, check->check, check->tensor, hangs};
}

CaseResult DeviceRunner::judge(const ExploredCase& explored, const std::string& id, double timeout) const {
  try {
    CaseResult result = case_runner.judge(explored.realise(id, options.seed), device, timeout);
    // Second derivatives are checked where the device has them.
    if (result.status != Status::skipped)
      std::erase_if(result.checks, [](const CheckResult& check) {
        return check.check == "hessian" && check.status == Status::skipped;
      });
    if (result.status != Status::error || !explored.subject().lacks_definition || explored.is_as_given()) return result;
    // Nothing says which inputs an op without a definition takes, so it may refuse a variant. It may not refuse a
    // layout, so the refusal counts only if it refuses contiguous inputs too.
    const std::optional<std::string> refusal =
        symptom_of(result, timeout).hangs ? std::nullopt
                                          : case_runner.refusal_of(explored.packed().realise(id, options.seed), device);
    return refusal ? skip(explored, id, "the op does not seem to take this variant: " + *refusal) : result;
  } catch (const InputError& error) {
    return skip(explored, id, error.what());
  }
}

CaseResult DeviceRunner::skip(const ExploredCase& explored, const std::string& id, std::string reason) const {
  return {.suite = explored.subject().suite,
          .id = id,
          .op = explored.subject().op,
          .dtype = std::string(name_of(explored.dtype())),
          .device = case_runner.address(device).name,
          .status = Status::skipped,
          .message = std::move(reason)};
}

Prober::Prober(const DeviceRunner& runner, CaseResult failure)
    : runner_(runner),
      failure_(std::move(failure)),
      symptom_(symptom_of(failure_, runner.options.timeout)),
      timeout_(symptom_.hangs ? std::min(runner.options.timeout, kHangSeconds) : runner.options.timeout) {
  renew();
}

void Prober::renew() {
  work_left_ = kProbeWork;
  errors_left_ = kMostProbeErrors;
}

Probe Prober::probe(const std::optional<ExploredCase>& explored) {
  if (!explored) return Probe::unknown;
  auto found = results_.find(explored->identity());
  if (found == results_.end()) {
    if (work_left_ <= 0 || errors_left_ <= 0 || runner_.observer.interrupted()) return Probe::unknown;
    found = results_.emplace(explored->identity(), runner_.judge(*explored, failure_.id, timeout_)).first;
    work_left_ -= kCallWork + explored->entries();
    if (found->second.status == Status::error) {
      errors_left_ -= symptom_of(found->second, timeout_).hangs ? kMostProbeErrors / kMostProbeHangs + 1 : 1;
    }
  }
  const CaseResult& result = found->second;
  if (!is_failure(result.status)) return rules_out(result, symptom_) ? Probe::absent : Probe::unknown;
  if (symptom_of(result, timeout_) != symptom_) return Probe::unknown;
  return clarity_of(result) >= std::min(kClearRatio, (1 + clarity_of(failure_)) / 2) ? Probe::same : Probe::faint;
}

bool Prober::confirm(const ExploredCase& explored) {
  const double timeout = runner_.options.timeout;
  const CaseResult& result = results_[explored.identity()] = runner_.judge(explored, failure_.id, timeout);
  return symptom_of(result, timeout) == symptom_;
}

}  // namespace opvet::explorer

#include "reference/baseline_checks.hpp"

#include <algorithm>

#include "check/checks.hpp"
#include "check/expected/early_estimate.hpp"
#include "reference/random_baseline.hpp"
#include "reference/traced_case.hpp"

namespace opvet {
namespace {

Verdicts run_measured_checks(Trial& trial) {
  Verdicts verdicts = run_checks(trial);
  const auto gap = std::ranges::find_if(verdicts, [](const CheckResult& check) {
    return check.check == "output" && check.status == Status::skipped && check.origin == Origin::baseline;
  });
  return gap == verdicts.end() ? verdicts : run_checks_without_baseline(trial, gap->message);
}

struct TracedVerdicts {
  Verdicts verdicts;
  Judged judged;
};

// Nothing where the baseline must be measured.
std::optional<TracedVerdicts> run_traced_checks(const Trial& trial, const BaselineDevice& baseline, TraceNotes& notes) {
  const TrialSetting& setting = trial.setting;
  SharedEstimate estimate;
  const TraceSource source{baseline.untouched(), trial.inputs(), setting.seed, setting.watcher, &estimate};
  const TracedCase traced = trace_case(trial.spec, source);
  std::string refusal = traced.refusal;
  if (traced.spec) {
    Trial on_trace(*traced.spec, trial.inputs(),
                   {.tested = setting.tested,
                    .bound = setting.bound,
                    .seed = setting.seed,
                    .watcher = setting.watcher,
                    .traced_baseline = &baseline.untouched(),
                    .outputs_estimate = &estimate});
    Verdicts verdicts = run_checks(on_trace);
    refusal = traced.doubt_about(verdicts, source);
    if (refusal.empty())
      return TracedVerdicts{std::move(verdicts), traced.has_drawn ? Judged::by_trace_with_draws : Judged::by_trace};
  }
  if (!refusal.empty()) notes.add(trial.spec.op, refusal);
  return std::nullopt;
}

}  // namespace

Verdicts run_checks_without_baseline(const Trial& trial, const std::string& reason) {
  TrialSetting setting = trial.setting;
  setting.baseline = {};
  Trial alone(trial.spec, trial.inputs(), setting);
  Verdicts verdicts = run_checks(alone);
  for (CheckResult& check : verdicts) {
    if (check.check != "output" || check.status != Status::skipped) continue;
    if (check.tensor.empty()) return verdicts;  // the tested device lacks the op too
    check.status = Status::inconclusive;
    check.message = "nothing gives its expected values";
  }
  verdicts.push_back({.check = "baseline", .status = Status::skipped, .message = reason});
  return verdicts;
}

Verdicts run_checks_with_baseline(Trial& trial, const BaselineDevice& baseline, TraceNotes* notes) {
  if (std::optional<TracedVerdicts> traced =
          notes != nullptr ? run_traced_checks(trial, baseline, *notes) : std::nullopt)
    return allowing_for_random_numbers(trial, std::move(traced->verdicts), traced->judged);
  return allowing_for_random_numbers(trial, run_measured_checks(trial), Judged::by_measure);
}

}  // namespace opvet

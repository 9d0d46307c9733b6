// The runner's calls that store a case: for a recording, and for a repro.
#include <algorithm>

#include "base/stopwatch.hpp"
#include "check/recording/recording.hpp"
#include "run/case_runner.hpp"
#include "run/expectation.hpp"
#include "run/open_device.hpp"
#include "run/repro.hpp"
#include "run/status.hpp"
#include "run/traced_case.hpp"

namespace opvet {

CaseResult CaseRunner::record(const Case& spec, std::size_t device, const std::optional<StoredCase>& given,
                              std::optional<StoredCase>& stored) const {
  CaseResult result = blank_result(spec, device);
  if (spec.skip.on(result.device)) return result;
  if (!memory_.fits(spec, [&] { record_into(spec, *devices_.at(device), given, stored, result); })) {
    stored.reset();
    result.checks = {MemoryShortage::verdict_on(spec)};
  }
  conclude(result, std::nullopt, false);
  return result;
}

void CaseRunner::record_into(const Case& spec, const OpenDevice& opened, const std::optional<StoredCase>& given,
                             std::optional<StoredCase>& stored, CaseResult& result) const {
  const CaseData data{.tested = opened.recorded(spec, FileUse::device), .reference = {given, spec.reference}};
  if (!needs_device(spec) || opened.lacks(data.tested)) {
    result.message = needs_device(spec) ? "it is not in the recording" : "it runs no kernel, so it has no results";
    return;
  }
  const std::uint64_t seed = data.seed(options_.seed);
  Tensors inputs = accepted_inputs(spec, data, seed);
  const DeviceLease tested = opened.lease(data.tested, inputs, options_.timeout);
  const Stopwatch watch;
  Trial trial(spec, std::move(inputs), {.tested = tested.named, .reference = data.reference.get(), .seed = seed});
  stored = record_trial(trial);
  stored->device = opened.info().description;
  stored->suite = spec.suite;
  add_provenance(*stored, spec, data.tested.stored ? data.tested.get() : data.reference.get());
  result.seconds = watch.seconds();
  if (!stored->outputs.empty()) result.checks.push_back({.check = "output", .message = "recorded, and not judged"});
  for (const StoredFailure& failure : stored->failures) result.checks.push_back(verdict_of(failure));
}

void CaseRunner::write_repro(const Case& spec, std::size_t device, CaseResult& result) const {
  const bool was_traced =
      !options_.no_trace && std::ranges::count(result.checks, Origin::baseline, &CheckResult::origin) == 0;
  memory_.fits(spec, [&] { result.repro = repro_of(spec, device, was_traced).string(); });
}

std::filesystem::path CaseRunner::repro_of(const Case& spec, std::size_t device, bool was_traced) const {
  const CaseData data = data_of(spec, *devices_.at(device));
  const std::uint64_t seed = data.seed(options_.seed);
  std::optional<StoredCase> stored;
  std::optional<Case> traced;
  if (!spec.rejection &&
      std::ranges::all_of(spec.inputs, [](const auto& input) { return is_known(input.type.shape); })) {
    const Tensors inputs = data.inputs(spec, seed);
    stored = data.reference.stored.value_or(StoredCase());
    // The baseline's trace or its values take the place of the reference file's, so that the repro needs no baseline.
    if (baseline_ && !baseline_->lacks(data.baseline) && needs_device(spec)) {
      const DeviceLease baseline = baseline_->lease(data.baseline, inputs, options_.timeout);
      Trial trial(spec, inputs, {.tested = baseline.named, .reference = data.reference.get(), .seed = seed});
      if (was_traced) traced = trace_case(spec, {*baseline.device, inputs, seed}).spec;
      stored = traced ? StoredCase() : record_trial(trial);
    }
    *stored = {{}, stored->outputs, stored->cotangents, stored->grads, stored->hessians, {}, seed};
    for (std::size_t i = 0; i < inputs.size(); ++i) stored->inputs.push_back({spec.inputs[i].name, inputs[i]});
  }
  Case written = traced.value_or(spec);
  written.contract = contracts(device).of(spec);
  std::vector<ReproCase> cases;
  for (const Case& earlier : spec.earlier_cases()) {
    ReproCase& added = cases.emplace_back(ReproCase{earlier, StoredCase{.seed = seed}});
    const Tensors inputs = inputs_of(earlier);
    for (std::size_t i = 0; i < inputs.size(); ++i) added.stored->inputs.push_back({earlier.inputs[i].name, inputs[i]});
  }
  cases.push_back({std::move(written), std::move(stored)});
  return write_repro_files(cases, address(device).name, options_);
}

}  // namespace opvet

#include "run/storing/repro.hpp"

#include <algorithm>

#include "check/recording/recording.hpp"
#include "reference/traced_case.hpp"
#include "run/data/expectation.hpp"
#include "run/devices/open_device.hpp"
#include "run/storing/repro_files.hpp"

namespace opvet {
namespace {

std::filesystem::path repro_of(const CaseRunner& runner, const Case& spec, std::size_t device, bool was_traced) {
  const CaseData data = runner.data_of(spec, runner.opened(device));
  const std::uint64_t seed = data.seed(runner.options().seed);
  std::optional<StoredCase> stored;
  std::optional<Case> traced;
  if (!spec.rejection &&
      std::ranges::all_of(spec.inputs, [](const auto& input) { return is_known(input.type.shape); })) {
    const Tensors inputs = data.inputs(spec, seed);
    stored = data.reference.stored.value_or(StoredCase());
    // The baseline's trace or its values take the place of the reference file's, so that the repro needs no baseline.
    if (runner.baseline() != nullptr && !runner.baseline()->lacks(data.baseline) && needs_device(spec)) {
      const DeviceLease baseline = runner.baseline()->lease(data.baseline, inputs, runner.options().timeout);
      Trial trial(spec, inputs, {.tested = baseline.named, .reference = data.reference.get(), .seed = seed});
      if (was_traced) traced = trace_case(spec, {*baseline.device, inputs, seed}).spec;
      stored = traced ? StoredCase() : record_trial(trial);
    }
    *stored = {{}, stored->outputs, stored->cotangents, stored->grads, stored->hessians, {}, seed};
    for (std::size_t i = 0; i < inputs.size(); ++i) stored->inputs.push_back({spec.inputs[i].name, inputs[i]});
  }
  Case written = traced.value_or(spec);
  written.contract = runner.contracts(device).of(spec);
  std::vector<ReproCase> cases;
  for (const Case& earlier : spec.earlier_cases()) {
    ReproCase& added = cases.emplace_back(ReproCase{earlier, StoredCase{.seed = seed}});
    const Tensors inputs = runner.inputs_of(earlier);
    for (std::size_t i = 0; i < inputs.size(); ++i) added.stored->inputs.push_back({earlier.inputs[i].name, inputs[i]});
  }
  cases.push_back({std::move(written), std::move(stored)});
  return write_repro_files(cases, runner.address(device).name, runner.options());
}

}  // namespace

void write_repro(const CaseRunner& runner, const Case& spec, std::size_t device, CaseResult& result) {
  const bool was_traced =
      !runner.options().no_trace && std::ranges::count(result.checks, Origin::baseline, &CheckResult::origin) == 0;
  runner.memory().fits(spec, [&] { result.repro = repro_of(runner, spec, device, was_traced).string(); });
}

}  // namespace opvet

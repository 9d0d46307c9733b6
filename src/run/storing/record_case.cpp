#include "run/storing/record_case.hpp"

#include "base/stopwatch.hpp"
#include "check/recording/recording.hpp"
#include "run/data/expectation.hpp"
#include "run/devices/open_device.hpp"
#include "run/runner/status.hpp"

namespace opvet {
namespace {

void record_into(const CaseRunner& runner, const Case& spec, const OpenDevice& opened,
                 const std::optional<StoredCase>& given, std::optional<StoredCase>& stored, CaseResult& result) {
  const CaseData data{.tested = opened.recorded(spec, FileUse::device), .reference = {given, spec.reference}};
  if (!needs_device(spec) || opened.lacks(data.tested)) {
    result.message = needs_device(spec) ? "it is not in the recording" : "it runs no kernel, so it has no results";
    return;
  }
  const std::uint64_t seed = data.seed(runner.options().seed);
  Tensors inputs = accepted_inputs(spec, data, seed);
  const DeviceLease tested = opened.lease(data.tested, inputs, runner.options().timeout);
  const Stopwatch watch;
  Trial trial(spec, std::move(inputs), {.tested = tested.named, .reference = data.reference.get(), .seed = seed});
  stored = record_trial(trial);
  stored->device = opened.info().description;
  if (const MatrixUnits units = opened.units(data.tested); units != MatrixUnits::ieee)
    stored->arithmetic = name_of(units);
  stored->suite = spec.suite;
  add_provenance(*stored, spec, data.tested.stored ? data.tested.get() : data.reference.get());
  result.seconds = watch.seconds();
  if (!stored->outputs.empty()) result.checks.push_back({.check = "output", .message = "recorded, and not judged"});
  for (const StoredFailure& failure : stored->failures) result.checks.push_back(verdict_of(failure));
}

}  // namespace

CaseResult record_case(const CaseRunner& runner, const Case& spec, std::size_t device,
                       const std::optional<StoredCase>& given, std::optional<StoredCase>& stored) {
  CaseResult result = runner.blank_result(spec, device);
  if (spec.skip.on(result.device)) return result;
  if (!runner.memory().fits(spec, [&] { record_into(runner, spec, runner.opened(device), given, stored, result); })) {
    stored.reset();
    result.checks = {MemoryShortage::verdict_on(spec)};
  }
  conclude(result, std::nullopt, false);
  return result;
}

}  // namespace opvet

#include "run/run.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "check/tiles/large_case.hpp"
#include "run/data/case_files.hpp"
#include "run/data/expectation.hpp"
#include "run/runner/results_in_order.hpp"
#include "run/runner/run_report.hpp"
#include "run/storing/repro.hpp"

namespace opvet {
namespace {

// `devices` are the names that the cases run on; without any, a case counts as run unless it is skipped everywhere.
void validate_on(const std::vector<Case>& cases, const std::vector<std::string>& devices, const RunOptions& options,
                 const Observer& observer) {
  CaseFiles files;
  MemoryShortage memory;
  const auto validate = [&](std::size_t number) {
    const Case& spec = cases[number];
    const auto skips = [&](const std::string& device) { return spec.skip.on(device).has_value(); };
    if (devices.empty() ? spec.skip.everywhere.has_value() : std::ranges::all_of(devices, skips)) return;
    // Drawing a large case's inputs takes long, and a case that is too large says so when it is judged.
    if (needs_device(spec) && spec.reference.empty() && suits_tiles(spec) &&
        std::ranges::all_of(spec.inputs, [](const InputRecipe& input) { return input.file.empty(); }))
      return;
    memory.fits(spec, [&] {
      const CaseData data{.reference = {files.reference_of(spec, true), spec.reference}};
      if (needs_device(spec)) accepted_inputs(spec, data, data.seed(options.seed));
    });
  };
  parallel_for(cases.size(), thread_limit(), validate, [&] { return observer.interrupted(); });
}

}  // namespace

void validate_cases(const std::vector<Case>& cases, std::uint64_t seed) {
  validate_on(cases, {}, {.seed = seed}, Observer());
}

Report run_cases(const std::vector<Case>& cases, const RunOptions& options, Observer& observer,
                 const SecondLook& second_look) {
  std::vector<std::string> names;
  for (const std::string& device : options.devices) names.push_back(parse_device_address(device).name);
  validate_on(cases, names, options, observer);
  const CaseRunner runner(options, observer);
  runner.validate_contracts(cases);
  runner.for_each(cases.size(), [&](std::size_t number) {
    runner.validate_recordings(cases[number]);
    runner.validate_baseline(cases[number]);
  });

  Report report = empty_report(runner, "run");
  add_results(report, runner, observer, cases.size() * names.size(), [&](std::size_t number) {
    const Case& spec = cases[number / names.size()];
    const std::size_t device = number % names.size();
    CaseResult result = runner.judge(spec, device);
    if (!is_failure(result.status) || observer.interrupted()) return result;
    if (second_look) result = second_look(spec, std::move(result), runner, device);
    result.rerun = rerun_words(runner, spec.spec, spec.full_id(), device);
    if (!options.repro.empty() && !result.checks.empty()) write_repro(runner, spec, device, result);
    return result;
  });
  add_notes(runner, report);
  return report;
}

}  // namespace opvet

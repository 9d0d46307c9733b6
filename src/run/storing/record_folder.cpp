#include "run/storing/record_folder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "run/data/case_files.hpp"
#include "run/data/expectation.hpp"
#include "run/data/exported_call.hpp"
#include "run/options/rerun_words.hpp"
#include "run/runner/results_in_order.hpp"
#include "run/runner/run_report.hpp"
#include "run/storing/record_case.hpp"
#include "store/cases/case_folder.hpp"

namespace opvet {
namespace {

CaseResult export_case(const Case& spec, const CaseData& data, std::uint64_t seed, const CaseRunner& runner,
                       CaseFolderWriter& writer) {
  CaseResult result = runner.blank_result(spec, 0);
  result.message = !needs_device(spec) ? "it runs no kernel" : spec.skip.everywhere.value_or(std::string(kExported));
  if (!needs_device(spec) || spec.skip.everywhere) return result;
  result.skip_cause = SkipCause::exported;
  try {
    const ExportedCall exported = export_call(spec, data, data.seed(seed), runner.lend(std::nullopt).get());
    writer.write(spec.id, exported.given, exported.call);
  } catch (const DeviceFailure& failure) {
    refuse_case(spec, "", fmt::format("the baseline does not take this case: {}", failure.what()));
  }
  return result;
}

}  // namespace

Report record_in_folder(const std::vector<Case>& cases, const RunOptions& run, const RecordOptions& options,
                        Observer& observer) {
  CaseFolderWriter writer(options.output, true);
  for (const Case& spec : cases) {
    if (options.force || !writer.has(spec.suite, spec.id)) continue;
    throw InputError(fmt::format("{}: has case {} already; --force replaces it, with any results",
                                 options.output.string(), spec.id));
  }
  const CaseRunner runner(run, observer);
  CaseFiles files;
  Report report = empty_report(runner, "run");
  add_results(report, runner, observer, cases.size(), [&](std::size_t number) {
    const Case& spec = cases[number];
    const CaseData data{.reference = {files.reference_of(spec, false), spec.reference}};
    if (options.only_inputs) return export_case(spec, data, run.seed, runner, writer);
    std::optional<StoredCase> stored;
    CaseResult result = record_case(runner, spec, 0, data.reference.stored, stored);
    if (is_failure(result.status)) result.rerun = rerun_words(runner, spec.spec, spec.full_id(), 0);
    if (stored) writer.write(spec.id, *stored, call_of_recording(spec, *stored));
    return result;
  });
  if (!report.complete) {
    report.notes.emplace_back("no file was changed");
  } else if (const std::size_t count = writer.commit(); count > 0) {
    report.notes.push_back(options.only_inputs ? export_note(count, options.output, options.specs, run)
                                               : fmt::format("recorded {} case{} in {}", count, count == 1 ? "" : "s",
                                                             options.output.string()));
  }
  return report;
}

std::string export_note(std::size_t cases, const std::filesystem::path& folder,
                        const std::vector<std::filesystem::path>& specs, const RunOptions& run) {
  std::vector<std::string> words{"opvet", "run"};
  std::ranges::transform(specs, std::back_inserter(words), path_word);
  add_option(words, "--device", (folder / "").string());
  if (run.baseline) add_option(words, "--baseline", *run.baseline);
  if (run.no_trace) words.emplace_back("--no-trace");
  if (run.seed != RunOptions().seed) add_option(words, "--seed", std::to_string(run.seed));
  return fmt::format("wrote the inputs of {} case{} to {}. Once it has their results too, this judges them:\n{}", cases,
                     cases == 1 ? "" : "s", folder.string(), shell_command(words));
}

}  // namespace opvet

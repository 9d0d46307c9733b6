#include "cli/output/outcome.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/output/versions.hpp"
#include "cli/terminal/console.hpp"
#include "cli/terminal/exit_status.hpp"
#include "cli/terminal/progress.hpp"
#include "report/terminal.hpp"

namespace opvet {
namespace {

// A failure that this run's filters leave out has not vanished.
std::optional<Report> read_known(const Arguments& arguments) {
  if (arguments.known.empty()) return std::nullopt;
  Report earlier = read_report(arguments.known);
  std::erase_if(earlier.results,
                [&](const CaseResult& result) { return !arguments.selection.has_case(result.suite, result.id); });
  return earlier;
}

// Why a report without a new failure is still no success; empty where it is one.
std::string shortfall_of(const Report& report, bool exports) {
  if (!report.complete) return "the results are incomplete";
  if (exports)
    return std::ranges::count(report.results, SkipCause::exported, &CaseResult::skip_cause) > 0
               ? ""
               : "nothing was exported";
  if (report.shard && report.shard->count > 1) return "";  // only the merged report can tell
  if (report.results.empty()) return "nothing was verified: there are no results";
  const std::vector<std::string> devices = unverified_devices(report);
  if (devices.empty()) return "";
  const bool only_expectations = std::ranges::any_of(report.results, [&](const CaseResult& result) {
    return result.status == Status::passed && result.device == devices[0];
  });
  return fmt::format("nothing was verified{}{}: {}", devices[0].empty() ? "" : " on ", fmt::join(devices, ", "),
                     only_expectations ? "cases with \"expect\" test the catalogue, and no kernel"
                                       : "every case was skipped or inconclusive");
}

Report observed(const std::function<Report(Observer&)>& work, bool shows_progress) {
  Progress progress(shows_progress);
  return work(progress);
}

}  // namespace

Outcome::Outcome(const Arguments& arguments, const std::vector<Case>& cases)
    : arguments_(arguments), earlier_(read_known(arguments)), files_(arguments, cases) {}

int Outcome::follow(const std::function<Report(Observer&)>& work) const {
  Report report = observed(work, arguments_.shows_progress);
  report.versions = library_versions();
  return conclude(report);
}

int Outcome::conclude(const Report& report) const {
  const Changes changes = earlier_ ? changes_since(*earlier_, report) : Changes{};
  const bool written = files_.write(report, changes);
  const bool failed =
      std::ranges::any_of(report.results, [&](const CaseResult& one) { return changes.fails_run(one); });
  const std::string shortfall = failed ? "" : shortfall_of(report, arguments_.exports());

  const Stream stream = files_.uses_standard_output() ? Stream::error : Stream::out;
  print(stream, to_terminal(report, changes, {.colour = takes_colour(stream), .verbose = arguments_.verbose}));
  if (!shortfall.empty() && report.complete) complain(shortfall);
  print(stream, Counts(report.results).line() + "\n");

  if (was_interrupted() && !report.complete) return kExitInterrupted;
  if (!written || !shortfall.empty()) return kExitUnable;
  return failed ? kExitFailed : kExitPassed;
}

}  // namespace opvet

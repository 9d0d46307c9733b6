// What the runner tells a report: its devices and options, notes, and the commands that rerun a case.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "run/case_runner.hpp"
#include "run/device_notes.hpp"
#include "run/open_device.hpp"
#include "run/rerun_words.hpp"

namespace opvet {

std::vector<std::string> CaseRunner::rerun_words(const std::filesystem::path& spec, const std::string& id,
                                                 std::size_t device) const {
  std::vector<std::string> words{"opvet", "run", path_word(spec)};
  add_option_words(words, device);
  add_option(words, "--filter", id);
  const RunOptions usual;
  if (options_.seed != usual.seed) add_option(words, "--seed", std::to_string(options_.seed));
  if (options_.timeout != usual.timeout) add_option(words, "--timeout", fmt::to_string(options_.timeout));
  if (options_.bound) {
    add_option(words, "--rtol", fmt::to_string(options_.bound->rtol));
    add_option(words, "--atol", fmt::to_string(options_.bound->atol));
  }
  if (options_.strict) words.emplace_back("--strict");
  return words;
}

void CaseRunner::add_option_words(std::vector<std::string>& words, std::size_t device) const {
  add_option(words, "--device", address(device).argument);
  if (baseline_) add_option(words, "--baseline", baseline_->address().argument);
  if (options_.no_trace) words.emplace_back("--no-trace");
  if (!options_.contract_file.empty()) add_option(words, "--contract", options_.contract_file.string());
  if (options_.compute) add_option(words, "--compute", std::string(name_of(*options_.compute)));
  if (!options_.checks.empty()) add_option(words, "--checks", fmt::format("{}", fmt::join(options_.checks, ",")));
}

Report CaseRunner::empty_report(std::string command) const {
  Report report{.command = std::move(command), .seed = options_.seed, .strict = options_.strict};
  for (const std::unique_ptr<OpenDevice>& opened : devices_) {
    report.devices.push_back({opened->address().name, opened->info().description, opened->address().is_built_in()});
    if (options_.is_shard)
      report.made_with.emplace_back("the kernels of " + opened->address().name, kernels_digest(*opened));
  }
  if (!options_.is_shard) return report;
  const std::optional<Bound>& bound = options_.bound;
  report.made_with.emplace_back("--baseline", baseline_ ? kernels_digest(*baseline_) : "none");
  if (options_.no_trace) report.made_with.back().second += ", with --no-trace";
  std::vector<std::string> promises;
  for (const auto& [op, contract] : options_.contracts) promises.push_back(op + " " + contract.text());
  if (options_.compute) promises.emplace_back(name_of(*options_.compute));
  promises.insert(promises.end(), options_.checks.begin(), options_.checks.end());
  report.made_with.emplace_back("--contract, --compute and --checks",
                                promises.empty() ? "none" : fmt::format("{}", fmt::join(promises, ", ")));
  report.made_with.emplace_back("--rtol and --atol", bound ? fmt::format("{}, {}", bound->rtol, bound->atol) : "none");
  return report;
}

void CaseRunner::add_notes(Report& report) const {
  for (const std::unique_ptr<OpenDevice>& opened : devices_) {
    for (std::string& note : device_notes(*opened, baseline_.get(), report)) {
      if (std::ranges::count(report.notes, note) == 0) report.notes.push_back(std::move(note));
    }
  }
  for (std::size_t device = 0; device < device_count(); ++device) {
    std::set<std::string> ops;
    for (const CaseResult& result : report.results) ops.insert(result.op);
    if (std::string note = contracts(device).note(address(device).name, ops); !note.empty())
      report.notes.push_back(std::move(note));
  }
  if (baseline_)
    std::ranges::move(trace_notes_.sentences(baseline_->address().target), std::back_inserter(report.notes));
  if (has_met_other_seed_ && options_.seed != RunOptions().seed) {
    report.notes.emplace_back(
        "--seed does not apply to recorded cases, which keep their inputs; `opvet record --force` makes others");
  }
}

}  // namespace opvet

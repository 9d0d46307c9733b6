#include "run/runner/run_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "run/devices/device_notes.hpp"
#include "run/devices/open_device.hpp"
#include "run/options/rerun_words.hpp"

namespace opvet {

std::vector<std::string> rerun_words(const CaseRunner& runner, const std::filesystem::path& spec, const std::string& id,
                                     std::size_t device) {
  std::vector<std::string> words{"opvet", "run", path_word(spec)};
  add_option_words(runner, words, device);
  add_option(words, "--filter", id);
  const RunOptions usual;
  if (runner.options().seed != usual.seed) add_option(words, "--seed", std::to_string(runner.options().seed));
  if (runner.options().timeout != usual.timeout)
    add_option(words, "--timeout", fmt::to_string(runner.options().timeout));
  if (runner.options().bound) {
    add_option(words, "--rtol", fmt::to_string(runner.options().bound->rtol));
    add_option(words, "--atol", fmt::to_string(runner.options().bound->atol));
  }
  if (runner.options().strict) words.emplace_back("--strict");
  return words;
}

void add_option_words(const CaseRunner& runner, std::vector<std::string>& words, std::size_t device) {
  add_option(words, "--device", runner.address(device).argument);
  if (runner.baseline() != nullptr) add_option(words, "--baseline", runner.baseline()->address().argument);
  if (runner.options().no_trace) words.emplace_back("--no-trace");
  if (!runner.options().contract_file.empty()) add_option(words, "--contract", runner.options().contract_file.string());
  if (runner.options().compute) add_option(words, "--compute", std::string(name_of(*runner.options().compute)));
  if (!runner.options().checks.empty())
    add_option(words, "--checks", fmt::format("{}", fmt::join(runner.options().checks, ",")));
}

Report empty_report(const CaseRunner& runner, std::string command) {
  Report report{.command = std::move(command), .seed = runner.options().seed, .strict = runner.options().strict};
  for (std::size_t device = 0; device < runner.device_count(); ++device) {
    const OpenDevice& opened = runner.opened(device);
    report.devices.push_back({opened.address().name, opened.info().description, opened.address().is_built_in()});
    if (runner.options().is_shard)
      report.made_with.emplace_back("the kernels of " + opened.address().name, kernels_digest(opened));
  }
  if (!runner.options().is_shard) return report;
  const std::optional<Bound>& bound = runner.options().bound;
  report.made_with.emplace_back("--baseline",
                                runner.baseline() != nullptr ? kernels_digest(*runner.baseline()) : "none");
  if (runner.options().no_trace) report.made_with.back().second += ", with --no-trace";
  std::vector<std::string> promises;
  for (const auto& [op, contract] : runner.options().contracts) promises.push_back(op + " " + contract.text());
  if (runner.options().compute) promises.emplace_back(name_of(*runner.options().compute));
  promises.insert(promises.end(), runner.options().checks.begin(), runner.options().checks.end());
  report.made_with.emplace_back("--contract, --compute and --checks",
                                promises.empty() ? "none" : fmt::format("{}", fmt::join(promises, ", ")));
  report.made_with.emplace_back("--rtol and --atol", bound ? fmt::format("{}, {}", bound->rtol, bound->atol) : "none");
  return report;
}

void add_notes(const CaseRunner& runner, Report& report) {
  for (std::size_t device = 0; device < runner.device_count(); ++device) {
    const OpenDevice& opened = runner.opened(device);
    for (std::string& note : device_notes(opened, runner.baseline(), report)) {
      if (std::ranges::count(report.notes, note) == 0) report.notes.push_back(std::move(note));
    }
  }
  for (std::size_t device = 0; device < runner.device_count(); ++device) {
    std::set<std::string> ops;
    for (const CaseResult& result : report.results) ops.insert(result.op);
    if (std::string note = runner.contracts(device).note(runner.address(device).name, ops); !note.empty())
      report.notes.push_back(std::move(note));
  }
  std::ranges::move(runner.notes(), std::back_inserter(report.notes));
  report.not_traced = runner.reasons_to_measure();
}

}  // namespace opvet

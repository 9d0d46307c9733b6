#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/options/shard_option.hpp"
#include "cli/output/outcome.hpp"
#include "explore/accepting_contract.hpp"
#include "spec/read/read_contract.hpp"
#include "store/files/atomic_file.hpp"

namespace opvet {
namespace {

std::string exploration_digest(const std::vector<Case>& given, const ExploreOptions& options) {
  std::vector<std::string> names = options.ops;
  names.push_back(std::to_string(options.cases));
  if (options.max_entries) names.push_back(fmt::format("at most {} entries", *options.max_entries));
  for (const DType dtype : options.dtypes) names.emplace_back(name_of(dtype));
  for (const Case& one : given) names.push_back(one.full_id());
  return selection_digest(names);
}

// Only an earlier contract may be replaced, so that a slip of the name loses nothing.
void prepare_contract_file(const std::filesystem::path& path) {
  require_writable(path);
  try {
    if (std::filesystem::is_regular_file(path) && std::filesystem::file_size(path) > 0) load_contracts(path);
  } catch (const InputError&) {
    throw InputError(fmt::format("--write-contract {}: that file is no contract; give another name", path.string()));
  }
}

}  // namespace

int explore_command(const Arguments& arguments) {
  return explore_and_amend(arguments, [](Report& /*report*/) {});
}

int explore_and_amend(const Arguments& arguments, const std::function<void(Report&)>& amend) {
  std::vector<Case> given;
  if (!arguments.paths.empty()) given = select_cases(arguments.paths, arguments.selection);
  const Outcome outcome(arguments, given);
  ExploreOptions options = arguments.explore;
  if (const std::optional<Report>& earlier = outcome.known()) options.known = {arguments.known, *earlier};
  options.shard = arguments.shard;
  options.export_folder = with_shard(options.export_folder, options.shard);
  if (options.shard) options.shard->selection = exploration_digest(given, options);
  const std::filesystem::path contract_file = with_shard(arguments.written_contract, arguments.shard);
  if (!contract_file.empty()) prepare_contract_file(contract_file);
  return outcome.follow([&](Observer& observer) {
    RunOptions run = arguments.run;
    run.is_shard = options.shard.has_value();
    Report report = explore(given, run, options, observer);
    report.shard = options.shard;
    if (!contract_file.empty() && report.complete) write_file(contract_file, accepting_contract(report, run));
    if (options.shard) report.made_with.push_back(specs_digest(given));
    amend(report);
    return report;
  });
}

}  // namespace opvet

#include "run/run.hpp"

#include <unordered_map>

#include "cli/commands/commands.hpp"
#include "cli/options/shard_option.hpp"
#include "cli/output/outcome.hpp"
#include "run/options/shard.hpp"

namespace opvet {
namespace {

Report run_shard(std::vector<Case> cases, Shard shard, RunOptions options, Observer& observer) {
  options.is_shard = true;
  const Facts::value_type specs = specs_digest(cases);
  std::vector<std::string> ids(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) ids[i] = cases[i].full_id();
  const std::vector<bool> chosen = in_shard(ids, shard);
  std::vector<Case> share;
  std::unordered_map<std::string, Index> places;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (!chosen[i]) continue;
    places.emplace(ids[i], i);
    share.push_back(std::move(cases[i]));
  }
  Report report = run_cases(share, options, observer);
  for (CaseResult& result : report.results) result.place = places.at(result.suite + "/" + result.id);
  shard.selection = selection_digest(ids);
  report.shard = shard;
  report.made_with.push_back(specs);
  return report;
}

}  // namespace

int run_command(const Arguments& arguments) {
  std::vector<Case> cases = select_cases(arguments.paths, arguments.selection);
  for (Case& one : cases) {
    if (!arguments.run.checks.empty() && !one.expect) one.checks = only_checks(one.checks, arguments.run.checks);
  }
  const Outcome outcome(arguments, cases);
  return outcome.follow([&](Observer& observer) {
    return arguments.shard ? run_shard(std::move(cases), *arguments.shard, arguments.run, observer)
                           : run_cases(cases, arguments.run, observer);
  });
}

}  // namespace opvet

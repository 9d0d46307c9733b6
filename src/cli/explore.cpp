#include "cli/commands.hpp"
#include "cli/outcome.hpp"
#include "cli/shard_option.hpp"

namespace opvet {
namespace {

std::string exploration_digest(const std::vector<Case>& given, const ExploreOptions& options) {
  std::vector<std::string> names = options.ops;
  names.push_back(std::to_string(options.cases));
  for (const DType dtype : options.dtypes) names.emplace_back(name_of(dtype));
  for (const Case& one : given) names.push_back(one.full_id());
  return selection_digest(names);
}

}  // namespace

int explore_command(const Arguments& arguments) {
  std::vector<Case> given;
  if (!arguments.paths.empty()) given = select_cases(arguments.paths, arguments.selection, arguments.run.jobs);
  ExploreOptions options = arguments.explore;
  options.shard = arguments.shard;
  if (options.shard) options.shard->selection = exploration_digest(given, options);
  return Outcome(arguments, given).follow([&](Observer& observer) {
    Report report = explore(given, arguments.run, options, observer);
    report.shard = options.shard;
    return report;
  });
}

}  // namespace opvet

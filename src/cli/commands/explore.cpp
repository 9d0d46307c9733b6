#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/options/shard_option.hpp"
#include "cli/output/outcome.hpp"

namespace opvet {
namespace {

std::string exploration_digest(const std::vector<Case>& given, const ExploreOptions& options) {
  std::vector<std::string> names = options.ops;
  names.push_back(std::to_string(options.cases));
  if (options.edition > 1) names.push_back("edition " + std::to_string(options.edition));
  for (const DType dtype : options.dtypes) names.emplace_back(name_of(dtype));
  for (const Case& one : given) names.push_back(one.full_id());
  return selection_digest(names);
}

// Known failures are found again only in the cases that had them.
int default_edition(const std::optional<Report>& known) {
  const bool pins = known && std::ranges::any_of(known->results, is_explored_failure);
  return pins ? std::min(known->edition, kLatestEdition) : kLatestEdition;
}

}  // namespace

int explore_command(const Arguments& arguments) {
  std::vector<Case> given;
  if (!arguments.paths.empty()) given = select_cases(arguments.paths, arguments.selection);
  const Outcome outcome(arguments, given);
  ExploreOptions options = arguments.explore;
  options.edition = arguments.edition.value_or(default_edition(outcome.known()));
  options.shard = arguments.shard;
  if (options.shard) options.shard->selection = exploration_digest(given, options);
  return outcome.follow([&](Observer& observer) {
    RunOptions run = arguments.run;
    run.is_shard = options.shard.has_value();
    Report report = explore(given, run, options, observer);
    report.shard = options.shard;
    if (options.shard) report.made_with.push_back(specs_digest(given));
    if (!arguments.edition && options.edition < kLatestEdition) {
      report.notes.push_back(fmt::format(
          "These are the cases of edition {}, as in the known failures. Edition {} finds more: make that report anew.",
          options.edition, kLatestEdition));
    }
    return report;
  });
}

}  // namespace opvet

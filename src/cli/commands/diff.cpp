#include "diff/diff.hpp"

#include "cli/commands/commands.hpp"
#include "cli/output/outcome.hpp"

namespace opvet {

int diff_command(const Arguments& arguments) {
  DiffOptions options;
  options.selects = [&](const std::string& path) { return arguments.selection.has_dataset(path); };
  options.bound = arguments.run.bound;
  return Outcome(arguments).follow(
      [&](Observer& observer) { return diff(arguments.paths.at(0), arguments.paths.at(1), options, observer); });
}

}  // namespace opvet

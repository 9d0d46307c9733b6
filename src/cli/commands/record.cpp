#include "cli/commands/commands.hpp"
#include "cli/output/outcome.hpp"

namespace opvet {

int record_command(const Arguments& arguments) {
  const std::vector<Case> cases = select_cases(arguments.paths, arguments.selection);
  return Outcome(arguments, cases).follow([&](Observer& observer) {
    return record_cases(cases, arguments.run, arguments.record, observer);
  });
}

}  // namespace opvet

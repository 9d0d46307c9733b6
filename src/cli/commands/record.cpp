#include "base/paths.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/outcome.hpp"
#include "run/storing/record_folder.hpp"

namespace opvet {

int record_command(const Arguments& arguments) {
  const std::vector<Case> cases = select_cases(arguments.paths, arguments.selection);
  return Outcome(arguments, cases).follow([&](Observer& observer) {
    const auto record = names_a_folder(arguments.record.output) ? record_in_folder : record_cases;
    return record(cases, arguments.run, arguments.record, observer);
  });
}

}  // namespace opvet

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "report/text.hpp"
#include "run/run.hpp"

namespace opvet {

int list_command(const Arguments& arguments) {
  const std::vector<Case> cases = select_cases(arguments.paths, arguments.selection, arguments.run.jobs);
  validate_cases(cases, arguments.run.seed);
  std::string text;
  for (const Case& one : cases) text += printable(one.full_id()) + "\n";
  print(Stream::out, text);
  return kExitPassed;
}

}  // namespace opvet

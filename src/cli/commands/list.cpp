#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/terminal/console.hpp"
#include "run/run.hpp"

namespace opvet {

int list_command(const Arguments& arguments) {
  const std::vector<Case> cases = select_cases(arguments.paths, arguments.selection);
  std::string text;
  for (const Case& one : cases) text += printable(one.full_id()) + "\n";
  print(Stream::out, text);
  // After the ids, which a user needs to write the reference file that may still be missing.
  validate_cases(cases, arguments.run.seed);
  return kExitPassed;
}

}  // namespace opvet

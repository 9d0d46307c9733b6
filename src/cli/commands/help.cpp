#include "cli/commands/commands.hpp"
#include "cli/terminal/console.hpp"

namespace opvet {

int help_command(const Arguments& arguments) {
  print(Stream::out, arguments.help);
  return kExitPassed;
}

}  // namespace opvet

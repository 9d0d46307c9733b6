#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "device/installation.hpp"
#include "report/text.hpp"
#include "spec/starter.hpp"

namespace opvet {

int init_command(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.paths.empty() ? "." : arguments.paths[0];
  for (const std::string& line : printable_lines(write_starter(arguments.op, folder, data_directory()))) {
    print(Stream::out, line + "\n");
  }
  return kExitPassed;
}

}  // namespace opvet

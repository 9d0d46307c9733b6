#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/terminal/console.hpp"
#include "device/installation.hpp"
#include "spec/describe/starter.hpp"

namespace opvet {

int init_command(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.paths.empty() ? "." : arguments.paths[0];
  const auto [spec, kernels, remark] = write_starter(arguments.op, folder, data_directory());
  print(Stream::out, fmt::format("Wrote {} and {}.\n{}Next:\n    {}\n", printable(spec), printable(kernels), remark,
                                 shell_command({"opvet", "run", spec, "--device", kernels})));
  return kExitPassed;
}

}  // namespace opvet

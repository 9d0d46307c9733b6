#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/versions.hpp"
#include "cli/terminal/console.hpp"
#include "device/pool/worker_pool.hpp"

namespace opvet {

int version_command(const Arguments& /*arguments*/) {
  for (const auto& [name, version] : library_versions()) print(Stream::out, fmt::format("{} {}\n", name, version));
  // Only a worker loads BLAS and LAPACK.
  print(Stream::out, printable("cpu: " + WorkerPool(parse_device_address("cpu"), 1).info().description) + "\n");
  return kExitPassed;
}

}  // namespace opvet

#include <fmt/format.h>

#include <nlohmann/json_fwd.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "device/pool.hpp"
#include "report/text.hpp"
#include "store/archive.hpp"

namespace opvet {

std::vector<std::pair<std::string, std::string>> library_versions() {
  return {{"opvet", OPVET_VERSION},
          {"CLI11", argument_parser_version()},
          {"HDF5", hdf5_version()},
          {"fmt", fmt::format("{}.{}.{}", FMT_VERSION / 10000, FMT_VERSION / 100 % 100, FMT_VERSION % 100)},
          {"nlohmann/json", fmt::format("{}.{}.{}", NLOHMANN_JSON_VERSION_MAJOR, NLOHMANN_JSON_VERSION_MINOR,
                                        NLOHMANN_JSON_VERSION_PATCH)}};
}

int version_command(const Arguments& /*arguments*/) {
  for (const auto& [name, version] : library_versions()) print(Stream::out, fmt::format("{} {}\n", name, version));
  // Only a worker loads BLAS and LAPACK.
  print(Stream::out, printable("cpu: " + WorkerPool(parse_device_address("cpu"), 1).info().description) + "\n");
  return kExitPassed;
}

}  // namespace opvet

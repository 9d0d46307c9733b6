#include "cli/output/versions.hpp"

#include <fmt/format.h>

#include <nlohmann/json_fwd.hpp>

#include "cli/options/arguments.hpp"
#include "store/archives/archive.hpp"

namespace opvet {

std::vector<std::pair<std::string, std::string>> library_versions() {
  return {{"opvet", OPVET_VERSION},
          {"CLI11", argument_parser_version()},
          {"HDF5", hdf5_version()},
          {"fmt", fmt::format("{}.{}.{}", FMT_VERSION / 10000, FMT_VERSION / 100 % 100, FMT_VERSION % 100)},
          {"nlohmann/json", fmt::format("{}.{}.{}", NLOHMANN_JSON_VERSION_MAJOR, NLOHMANN_JSON_VERSION_MINOR,
                                        NLOHMANN_JSON_VERSION_PATCH)}};
}

}  // namespace opvet

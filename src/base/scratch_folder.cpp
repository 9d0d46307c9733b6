#include "base/scratch_folder.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>

#include "base/error.hpp"

namespace opvet {

std::filesystem::path make_unique_folder(const std::filesystem::path& start) {
  std::string name = start.string() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw InputError(fmt::format("cannot make {}: {}", name, std::strerror(errno)));
  return name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace opvet

#include "device/installation.hpp"

#include <cstdlib>

namespace opvet {
namespace {

std::filesystem::path installation_root() {
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const bool is_worker = folder.filename() == "opvet" && folder.parent_path().filename() == "lib";
  return is_worker ? folder.parent_path().parent_path() : folder.parent_path();
}

}  // namespace

std::filesystem::path library_directory() { return installation_root() / "lib" / "opvet"; }
std::filesystem::path data_directory() { return installation_root() / "share" / "opvet"; }

std::string python_program() {
  const char* named = std::getenv("OPVET_PYTHON");
  return named != nullptr && *named != '\0' ? named : "python3";
}

}  // namespace opvet

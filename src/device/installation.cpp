#include "device/installation.hpp"

namespace opvet {
namespace {

std::filesystem::path installation_root() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace

std::filesystem::path library_directory() { return installation_root() / "lib" / "opvet"; }
std::filesystem::path data_directory() { return installation_root() / "share" / "opvet"; }

}  // namespace opvet

#pragma once

#include <filesystem>

namespace opvet {

// Whether it is a folder, or ends in a slash as the name of a new one does.
inline bool names_a_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return path.native().ends_with('/') || std::filesystem::is_directory(path, ignored);
}

}  // namespace opvet

#pragma once

#include <filesystem>

namespace opvet {

// Whether a file of this name may hold nothing but the entries of an array, as `tofile` and `fwrite` write them.
inline bool is_named_as_raw(const std::filesystem::path& path) {
  return path.extension() == ".bin" || path.extension() == ".raw";
}

}  // namespace opvet

#pragma once

#include <utility>

#include "store/archives/archive.hpp"

// All of it throws InputError.
namespace opvet {

// One of the two things compared.
struct DiffSide {
  bool has(const std::string& path) const { return archive->has(path) || raw.contains(path); }
  // As Archive::other_files.
  std::map<std::string, std::string> unread_files() const;

  std::string name;
  std::unique_ptr<Archive> archive;
  std::map<std::string, DatasetPlace> raw;  // by path: raw files, which may take their types from the other side
};

std::pair<DiffSide, DiffSide> open_sides(const std::filesystem::path& a, const std::filesystem::path& b);

// The dataset of this path on each side. Where a file does not tell a type, it is that of the other.
std::pair<std::unique_ptr<Dataset>, std::unique_ptr<Dataset>> open_pair(const DiffSide& a, const DiffSide& b,
                                                                        const std::string& path);

}  // namespace opvet

#pragma once

#include <filesystem>

namespace opvet {

// Makes a folder whose path is `start` and some random letters. Throws InputError.
std::filesystem::path make_unique_folder(const std::filesystem::path& start);

// A temporary folder, which goes with this object.
class ScratchFolder {
 public:
  ScratchFolder() : path_(make_unique_folder(std::filesystem::temp_directory_path() / "opvet-")) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace opvet

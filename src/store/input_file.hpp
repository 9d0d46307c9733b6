#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "store/atomic_file.hpp"

namespace opvet {

// A regular file, open for reading. Throws InputError.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  std::size_t size() const { return size_; }
  void read(std::size_t offset, std::span<std::byte> bytes) const;
  // Its first bytes, at most this many.
  std::string head(std::size_t most) const;

 private:
  std::filesystem::path path_;
  OpenFile file_;
  std::size_t size_ = 0;
};

}  // namespace opvet

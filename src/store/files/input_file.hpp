#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "store/files/atomic_file.hpp"
#include "store/files/byte_source.hpp"

namespace opvet {

// A regular file, open for reading. Throws InputError.
class InputFile final : public ByteSource {
 public:
  explicit InputFile(const std::filesystem::path& path);
  // `path` is only for messages.
  InputFile(OpenFile file, const std::filesystem::path& path);

  std::size_t size() const override { return size_; }
  void read(std::size_t offset, std::span<std::byte> bytes) const override;
  // Never on a file system without locks, as NFS and Lustre may be mounted.
  bool is_locked_by_writer() const;

 private:
  std::filesystem::path path_;
  OpenFile file_;
  std::size_t size_ = 0;
};

}  // namespace opvet

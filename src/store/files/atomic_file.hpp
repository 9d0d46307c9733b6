#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

// Files that change in one step: a full disk or a kill leaves the earlier file whole. All of it throws InputError.
namespace opvet {

// Keeps the permissions of an earlier file, and follows symbolic links. What cannot be replaced, such as /dev/stdout
// or a FIFO, is written straight.
void write_file(const std::filesystem::path& path, std::string_view bytes);

// Whether `write_file` would replace some bytes there.
bool would_lose_contents(const std::filesystem::path& path);

// Refuses a path that `write_file` could not write, so that no work is done in vain. Changes nothing.
void require_writable(const std::filesystem::path& path);

// The file that `path` names once its symbolic links are followed, whether or not that file exists.
std::filesystem::path link_target(const std::filesystem::path& path);

// Owns a file descriptor.
class OpenFile {
 public:
  explicit OpenFile(int descriptor = -1) : descriptor_(descriptor) {}
  OpenFile(OpenFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile& operator=(OpenFile&& other) noexcept;
  ~OpenFile();

  explicit operator bool() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }
  // `path` is only for messages.
  void append(std::string_view bytes, const std::filesystem::path& path) const;

 private:
  int descriptor_;
};

// Waits until no other writer holds the folder, where the file system has locks. It is held while the result lives.
OpenFile lock_folder(const std::filesystem::path& folder);

// The next version of a regular file, beside it. Where the file system allows, it has no name until `commit`.
class DraftFile {
 public:
  explicit DraftFile(const std::filesystem::path& path);
  ~DraftFile();

  // A name under which a library can open the draft.
  std::filesystem::path handle() const;
  void append(std::string_view bytes);
  void append_file(const std::filesystem::path& source);
  void commit();

 private:
  std::filesystem::path path_;  // as the user named it
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  OpenFile file_;
  bool named_ = false;
};

}  // namespace opvet

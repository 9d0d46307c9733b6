#include "store/files/input_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/error.hpp"

namespace opvet {
namespace {

[[noreturn]] void cannot_read(const std::filesystem::path& path, std::string_view cause) {
  throw InputError(fmt::format("{}: cannot read: {}", path.string(), cause));
}

}  // namespace

// Without O_NONBLOCK, opening a FIFO would wait for its writer.
InputFile::InputFile(const std::filesystem::path& path)
    : InputFile(OpenFile(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)), path) {}

InputFile::InputFile(OpenFile file, const std::filesystem::path& path) : path_(path), file_(std::move(file)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) cannot_read(path, std::strerror(errno));
  if (!S_ISREG(status.st_mode)) cannot_read(path, S_ISDIR(status.st_mode) ? "it is a folder" : "not a regular file");
  size_ = status.st_size;
  if (head(32).starts_with("version https://git-lfs")) cannot_read(path, "it is a Git LFS pointer; run git lfs pull");
}

void InputFile::read(std::size_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) cannot_read(path_, count == 0 ? "it is truncated" : std::strerror(errno));
    bytes = bytes.subspan(count);
    offset += count;
  }
}

bool InputFile::is_locked_by_writer() const {
  return ::flock(file_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace opvet

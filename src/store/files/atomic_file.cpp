#include "store/files/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <random>
#include <utility>

#include "base/error.hpp"

namespace opvet {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, int cause = errno) {
  throw InputError(fmt::format("{}: cannot write: {}", path.string(), std::strerror(cause)));
}

// /dev/stdout and /dev/fd/N lead here. They stand for an open file, which a rename would not reach.
bool names_a_descriptor(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path.parent_path(), ignored).string().starts_with("/proc/");
}

bool is_stream(const fs::path& target) {
  std::error_code ignored;
  return names_a_descriptor(target) || fs::is_other(target, ignored);
}

}  // namespace

void OpenFile::append(std::string_view bytes, const fs::path& path) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) cannot_write(path);
    if (written > 0) bytes.remove_prefix(written);
  }
}

OpenFile& OpenFile::operator=(OpenFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

OpenFile::~OpenFile() {
  if (*this) ::close(descriptor_);
}

fs::path link_target(const fs::path& path) {
  constexpr int kMostLinks = 40;  // as in Linux
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  if (error) cannot_write(path, ENOENT);
  for (int links = 0; fs::is_symlink(target, error) && !names_a_descriptor(target); ++links) {
    if (links == kMostLinks) cannot_write(path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return target;
}

void require_writable(const fs::path& path) {
  const fs::path target = link_target(path);
  std::error_code ignored;
  if (fs::is_directory(target, ignored)) cannot_write(path, EISDIR);
  if (::access(target.c_str(), W_OK) != 0 && errno != ENOENT) cannot_write(path);
  if (!is_stream(target) && ::access(target.parent_path().c_str(), W_OK | X_OK) != 0) cannot_write(path);
}

void write_file(const fs::path& path, std::string_view bytes) {
  if (is_stream(link_target(path))) {
    const OpenFile stream(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream) cannot_write(path);
    return stream.append(bytes, path);
  }
  DraftFile draft(path);
  draft.append(bytes);
  draft.commit();
}

bool would_lose_contents(const fs::path& path) {
  std::error_code ignored;
  return !is_stream(link_target(path)) && fs::is_regular_file(path, ignored) && fs::file_size(path, ignored) > 0;
}

OpenFile lock_folder(const fs::path& folder) {
  OpenFile held(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (::flock(held.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  return held;
}

DraftFile::DraftFile(const fs::path& path) : path_(path), target_(link_target(path)) {
  require_writable(path);
  std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an error like a full disk
  std::random_device random;
  temporary_ = target_.parent_path() / fmt::format(".opvet-{:08x}{:08x}.tmp", random(), random());
  file_ = OpenFile(::open(target_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (file_) return;
  // Network file systems have no files without a name.
  file_ = OpenFile(::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
  if (!file_) cannot_write(path_);
  named_ = true;
}

DraftFile::~DraftFile() {
  if (named_) ::unlink(temporary_.c_str());
}

fs::path DraftFile::handle() const {
  return named_ ? temporary_ : fs::path(fmt::format("/proc/self/fd/{}", file_.get()));
}

void DraftFile::append(std::string_view bytes) { file_.append(bytes, path_); }

void DraftFile::append_file(const fs::path& source) {
  const OpenFile from(::open(source.c_str(), O_RDONLY | O_CLOEXEC));
  if (!from) cannot_write(path_);
  while (const ssize_t copied = ::sendfile(file_.get(), from.get(), nullptr, std::size_t{1} << 30)) {
    if (copied < 0 && errno != EINTR) cannot_write(path_);
  }
}

void DraftFile::commit() {
  struct stat earlier {};
  if (::stat(target_.c_str(), &earlier) == 0) {
    // Best effort: only root may give a file away, and some file systems have no modes.
    [[maybe_unused]] const int owned = ::fchown(file_.get(), ::geteuid() == 0 ? earlier.st_uid : -1, earlier.st_gid);
    ::fchmod(file_.get(), earlier.st_mode & 07777);
  }
  if (::fsync(file_.get()) != 0) cannot_write(path_);
  if (!named_ && ::linkat(AT_FDCWD, handle().c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    cannot_write(path_);
  }
  named_ = true;
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) cannot_write(path_);
  named_ = false;
}

}  // namespace opvet

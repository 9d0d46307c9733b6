#include "store/archives/npz.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zip.h>

#include <cstring>
#include <map>
#include <optional>

#include "base/error.hpp"
#include "store/arrays/npy.hpp"
#include "store/arrays/pickles.hpp"
#include "store/files/input_file.hpp"

namespace opvet {
namespace {

using Zip = std::shared_ptr<zip_t>;

// One reading of a member from its start. libzip compares the checksum when it reaches the end.
class ZipStream {
 public:
  ZipStream(const Zip& zip, zip_uint64_t index, const std::string& place)
      : file_(zip_fopen_index(zip.get(), index, 0), zip_fclose), place_(place) {
    if (!file_) throw InputError(fmt::format("{}: cannot be unpacked ({})", place, zip_strerror(zip.get())));
  }

  // Shorter only at the end.
  std::string next(std::size_t most) {
    std::string bytes(most, '\0');
    std::size_t filled = 0;
    while (filled < most) {
      const zip_int64_t count = zip_fread(file_.get(), &bytes[filled], most - filled);
      if (count < 0) throw InputError(fmt::format("{}: is damaged ({})", place_, zip_file_strerror(file_.get())));
      if (count == 0) break;
      filled += count;
    }
    bytes.resize(filled);
    return bytes;
  }

 private:
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  const std::string& place_;
};

// A compressed member reads only from its start, and no entry is sure before the checksum at its end. So the first
// `read` unpacks all of it into a temporary file.
class ZipMember : public ByteSource {
 public:
  ZipMember(Zip zip, const zip_stat_t& status, std::string place)
      : zip_(std::move(zip)), index_(status.index), size_(status.size), place_(std::move(place)) {}

  std::size_t size() const override { return size_; }

  std::string head(std::size_t most) const override {
    return ZipStream(zip_, index_, place_).next(std::min(most, size_));
  }

  void read(std::size_t offset, std::span<std::byte> bytes) const override {
    if (!unpacked_) unpack();
    unpacked_->read(offset, bytes);
  }

 private:
  void unpack() const {
    constexpr std::size_t kChunkBytes = 1 << 20;
    const char* folder = std::getenv("TMPDIR");
    std::string name = fmt::format("{}/opvet-XXXXXX", folder != nullptr && *folder != 0 ? folder : "/tmp");
    const std::string described = fmt::format("{}, unpacked into {}", place_, name.substr(0, name.rfind('/')));
    OpenFile file(::mkostemp(name.data(), O_CLOEXEC));
    if (!file) throw InputError(fmt::format("{}: cannot write: {}", described, std::strerror(errno)));
    ::unlink(name.c_str());

    ZipStream stream(zip_, index_, place_);
    std::size_t total = 0;
    for (std::string chunk; total <= size_ && !(chunk = stream.next(std::min(kChunkBytes, size_ + 1))).empty();) {
      file.append(chunk, described);
      total += chunk.size();
    }
    if (total != size_)
      throw InputError(fmt::format("{}: is damaged: it lacks its stated size of {} bytes", place_, size_));
    unpacked_.emplace(std::move(file), place_);
  }

  Zip zip_;
  zip_uint64_t index_;
  std::size_t size_;
  std::string place_;
  mutable std::optional<InputFile> unpacked_;
};

Zip open_zip(const std::filesystem::path& path) {
  int code = 0;
  if (zip_t* zip = zip_open(path.c_str(), ZIP_RDONLY, &code)) return {zip, zip_discard};
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw InputError(fmt::format("{}: is truncated or damaged, or is no .npz file ({})", path.string(), cause));
}

class NpzArchive : public Archive {
 public:
  explicit NpzArchive(const std::filesystem::path& path) : Archive(path), zip_(open_zip(path)) {
    in_creation_order_ = true;
    for (zip_int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
      zip_stat_t status;
      if (zip_stat_index(zip_.get(), index, 0, &status) != 0)
        throw InputError(fmt::format("{}: is damaged ({})", path.string(), zip_strerror(zip_.get())));
      std::string name = status.name;
      if (name.ends_with("/data.pkl")) refuse_torch_pickle(path);
      if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;  // folders, and the metadata of macOS
      if (name.ends_with(".npy")) name.resize(name.size() - std::strlen(".npy"));
      members_.emplace(add_named(name), Member{status, name});
    }
  }

 private:
  struct Member {
    zip_stat_t status;
    std::string name;
  };

  std::unique_ptr<Dataset> open_listed(const std::string& path) const override {
    const auto& [status, name] = members_.at(path);
    return open_npy(std::make_shared<ZipMember>(zip_, status, file_.string() + ":" + path), file_, name);
  }

  Zip zip_;
  std::map<std::string, Member> members_;
};

}  // namespace

std::unique_ptr<Archive> open_npz(const std::filesystem::path& path) { return std::make_unique<NpzArchive>(path); }

}  // namespace opvet

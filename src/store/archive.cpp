#include "store/archive.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "store/hdf5_dataset.hpp"
#include "store/input_file.hpp"
#include "store/natural_order.hpp"
#include "store/npy.hpp"

namespace opvet {
namespace {

class Hdf5Archive : public Archive {
 public:
  explicit Hdf5Archive(const std::filesystem::path& path) : root_(hdf5::Object::open_file(path)) {
    in_creation_order_ = hdf5::walk(root_, [&](const hdf5::Object& parent, const std::vector<std::string>& names) {
      paths_.push_back(parent.path() + "/" + names.back());
    });
  }

  std::unique_ptr<Dataset> open(const std::string& path) const override {
    const auto held = hdf5::lock();
    return hdf5::open_dataset(root_, path);
  }

 private:
  hdf5::Object root_;
};

class NpyArchive : public Archive {
 public:
  NpyArchive(const std::filesystem::path& path, const std::filesystem::path& named_after) {
    try {
      std::filesystem::is_directory(path) ? add_folder(path, "") : add(path, "/" + named_after.stem().string());
    } catch (const std::filesystem::filesystem_error& error) {
      throw InputError(fmt::format("{}: cannot read: {}", error.path1().string(), error.code().message()));
    }
  }

  std::unique_ptr<Dataset> open(const std::string& path) const override { return open_npy(files_.at(path)); }

 private:
  void add(const std::filesystem::path& file, const std::string& path) {
    if (!files_.emplace(path, file).second) {
      throw InputError(fmt::format("{} and {} are both dataset {}", files_[path].string(), file.string(), path));
    }
    paths_.push_back(path);
  }

  void add_folder(const std::filesystem::path& folder, const std::string& prefix) {
    const auto is_this = [&](const auto& ancestor) { return std::filesystem::equivalent(ancestor, folder); };
    if (std::ranges::any_of(ancestors_, is_this)) return;
    ancestors_.push_back(folder);
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) names.push_back(entry.path().filename());
    std::ranges::sort(names, naturally_before);
    for (const std::string& name : names) {
      const std::filesystem::path member = folder / name;
      if (name.starts_with("._")) continue;  // the metadata that macOS leaves beside a file
      if (std::filesystem::is_directory(member)) {
        add_folder(member, fmt::format("{}/{}", prefix, name));
      } else if (::strcasecmp(member.extension().c_str(), ".npy") == 0) {
        add(member, fmt::format("{}/{}", prefix, member.stem().string()));
      } else if (!name.starts_with('.')) {
        other_files_.push_back(fmt::format("{}/{}", prefix, name));
      }
    }
    ancestors_.pop_back();
  }

  std::map<std::string, std::filesystem::path> files_;
  std::vector<std::filesystem::path> ancestors_;
};

}  // namespace

bool is_npy_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return false;
  return InputFile(path).head(6) == "\x93NUMPY" || path.extension() == ".npy" || path.extension() == ".npz";
}

std::unique_ptr<Archive> open_archive(const std::filesystem::path& path, const std::filesystem::path& named_after) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored) || is_npy_file(path)) {
    return std::make_unique<NpyArchive>(path, named_after);
  }
  const auto held = hdf5::lock();
  return std::make_unique<Hdf5Archive>(path);
}

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

}  // namespace opvet

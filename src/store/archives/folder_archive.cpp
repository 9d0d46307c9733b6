#include "store/archives/folder_archive.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "store/archives/file_format.hpp"
#include "store/files/natural_order.hpp"

namespace opvet {
namespace {

class FolderArchive : public Archive {
 public:
  explicit FolderArchive(const std::filesystem::path& folder) : Archive(folder) {
    try {
      add_folder(folder, "");
    } catch (const std::filesystem::filesystem_error& error) {
      throw InputError(fmt::format("{}: cannot read: {}", error.path1().string(), error.code().message()));
    }
  }

 private:
  struct Source {
    std::filesystem::path file;
    std::string dataset;  // empty for a file of one array
  };

  std::unique_ptr<Dataset> open_listed(const std::string& path) const override {
    const Source& source = sources_.at(path);
    return source.dataset.empty() ? open_dataset(source.file, "") : archive_of(source.file).open(source.dataset);
  }

  // Datasets are asked for in order, so one open file is enough.
  const Archive& archive_of(const std::filesystem::path& file) const {
    if (file != latest_file_) latest_ = open_archive(file);
    latest_file_ = file;
    return *latest_;
  }

  void add_source(const std::string& path, const Source& source) {
    if (!sources_.emplace(path, source).second) {
      throw InputError(
          fmt::format("{} and {} are both dataset {}", sources_[path].file.string(), source.file.string(), path));
    }
    add(path);
  }

  // A file that cannot be read whole counts as one of the others, which may be left out or be the same on both sides.
  void add_file_of_arrays(const std::filesystem::path& file, const std::string& path) {
    try {
      for (const std::string& dataset : archive_of(file).paths()) latest_->open(dataset);
    } catch (const InputError& error) {
      other_files_[path] = error.what();
      return;
    }
    for (const std::string& dataset : latest_->paths())
      add_source(fmt::format("{}:{}", path, dataset), {file, dataset});
  }

  // Other programs' files end in .pb too. One that has a .npy file beside it keeps its whole name.
  void add_tensor_proto(const std::filesystem::path& file, const std::string& prefix) {
    const std::string path = fmt::format("{}/{}", prefix, file.filename().string());
    try {
      open_dataset(file, "");
    } catch (const InputError& error) {
      other_files_[path] = error.what();
      return;
    }
    const std::string without_extension = fmt::format("{}/{}", prefix, file.stem().string());
    add_source(has(without_extension) ? path : without_extension, {file, ""});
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
      const std::string path = fmt::format("{}/{}", prefix, name);
      if (name.starts_with("._")) continue;  // the metadata that macOS leaves beside a file
      if (std::filesystem::is_directory(member)) {
        add_folder(member, path);
      } else if (has_extension(member, ".npy")) {
        add_source(fmt::format("{}/{}", prefix, member.stem().string()), {member, ""});
      } else if (has_extension(member, ".pb")) {
        add_tensor_proto(member, prefix);
      } else if (has_extension(member, ".npz") || has_extension(member, ".safetensors")) {
        add_file_of_arrays(member, path);
      } else if (!name.starts_with('.')) {
        other_files_[path];
      }
    }
    ancestors_.pop_back();
  }

  std::map<std::string, Source> sources_;
  std::vector<std::filesystem::path> ancestors_;
  mutable std::filesystem::path latest_file_;
  mutable std::unique_ptr<Archive> latest_;
};

}  // namespace

std::unique_ptr<Archive> open_folder(const std::filesystem::path& folder) {
  return std::make_unique<FolderArchive>(folder);
}

}  // namespace opvet

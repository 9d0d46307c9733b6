#include "store/archives/archive.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/paths.hpp"
#include "store/archives/file_format.hpp"
#include "store/archives/folder_archive.hpp"
#include "store/archives/npz.hpp"
#include "store/archives/safetensors.hpp"
#include "store/archives/shards.hpp"
#include "store/arrays/hdf5_dataset.hpp"
#include "store/arrays/npy.hpp"
#include "store/arrays/raw.hpp"
#include "store/arrays/tensor_proto.hpp"

namespace opvet {
namespace {

std::string path_of_name(const std::string& name) {
  return "/" + name.substr(std::min(name.find_first_not_of('/'), name.size()));
}

class Hdf5Archive : public Archive {
 public:
  explicit Hdf5Archive(const std::filesystem::path& path) : Archive(path), root_(hdf5::Object::open_file(path)) {
    in_creation_order_ = hdf5::walk(root_, [&](const hdf5::Object& parent, const std::vector<std::string>& names) {
      add(parent.path() + "/" + names.back());
    });
  }

 private:
  std::unique_ptr<Dataset> open_listed(const std::string& path) const override {
    const auto held = hdf5::lock();
    return hdf5::open_dataset(root_, path);
  }

  hdf5::Object root_;
};

class OneArrayArchive : public Archive {
 public:
  OneArrayArchive(const DatasetPlace& place, const DatasetPlace& named_after)
      : Archive(place.file), dataset_(place.dataset) {
    add_named(named_after.dataset.empty() || named_after.is_raw() ? named_after.file.stem().string()
                                                                  : named_after.dataset);
  }

 private:
  std::unique_ptr<Dataset> open_listed(const std::string& /*path*/) const override {
    return open_dataset(file_, dataset_);
  }

  std::string dataset_;
};

std::unique_ptr<Archive> open_file_of_arrays(const std::filesystem::path& file, FileFormat format) {
  if (format == FileFormat::npz) return open_npz(file);
  if (format == FileFormat::safetensors) return open_safetensors(file);
  if (format == FileFormat::shard_index) return open_shards(file);
  const auto held = hdf5::lock();
  return std::make_unique<Hdf5Archive>(file);
}

std::unique_ptr<Dataset> open_raw_file(const std::filesystem::path& file, const std::string& type,
                                       const std::optional<TensorType>& declared) {
  if (!type.empty()) return open_raw_as(file, type.substr(1), nullptr);
  if (declared) return open_raw(file, *declared);
  throw InputError(fmt::format(R"({0}: holds raw entries, without a dtype or a shape; give them as in )"
                               R"({0}:/float32[2,3], or in a spec give the input a "shape")",
                               file.string()));
}

std::unique_ptr<Dataset> open_as_stored(const std::filesystem::path& file, FileFormat format,
                                        const std::string& dataset) {
  if (holds_one_array(format)) {
    if (dataset.empty()) return format == FileFormat::npy ? open_npy(file) : open_tensor_proto(file);
    throw InputError(fmt::format("{}: holds one array without a name, so leave out :{}", file.string(), dataset));
  }
  if (format == FileFormat::hdf5 && !dataset.empty()) {  // without listing all that it holds
    const auto held = hdf5::lock();
    return hdf5::open_dataset(hdf5::Object::open_file(file), dataset);
  }
  const std::unique_ptr<Archive> archive = open_file_of_arrays(file, format);
  if (!dataset.empty()) return archive->open(path_of_name(dataset));
  throw InputError(fmt::format("{0}: holds arrays by name, so name a dataset in it, as {0}:{1}", file.string(),
                               archive->paths().empty() ? "/x" : archive->paths()[0]));
}

}  // namespace

std::unique_ptr<Dataset> Archive::open(const std::string& path) const {
  if (has(path)) return open_listed(path);
  const std::string near = suggestion(path, paths_);
  throw InputError(fmt::format("{}: has no dataset {}{}", file_.string(), path,
                               near.empty() && !paths_.empty() ? "; its first is " + paths_[0] : near));
}

void Archive::add(const std::string& path) {
  if (!listed_.insert(path).second) throw InputError(fmt::format("{}: holds two datasets {}", file_.string(), path));
  paths_.push_back(path);
}

std::string Archive::add_named(const std::string& name) {
  add(path_of_name(name));
  return paths_.back();
}

DatasetPlace::DatasetPlace(const std::filesystem::path& typed) : file(typed) {
  const std::size_t colon = typed.native().find(":/");
  std::error_code ignored;
  if (colon == std::string::npos || std::filesystem::exists(typed, ignored)) return;
  file = typed.native().substr(0, colon);
  dataset = typed.native().substr(colon + 1);
}

bool DatasetPlace::is_one_array() const {
  return !dataset.empty() || (!names_a_folder(file) && holds_one_array(format_of(file)));
}

bool DatasetPlace::is_raw() const { return !names_a_folder(file) && format_of(file) == FileFormat::raw; }

std::unique_ptr<Archive> open_archive(const DatasetPlace& place, const DatasetPlace& named_after) {
  if (place.is_one_array()) return std::make_unique<OneArrayArchive>(place, named_after);
  return names_a_folder(place.file) ? open_folder(place.file) : open_file_of_arrays(place.file, format_of(place.file));
}

std::unique_ptr<Dataset> open_dataset(const std::filesystem::path& file, const std::string& dataset,
                                      const std::optional<TensorType>& declared) {
  const FileFormat format = format_of(file);
  if (format == FileFormat::raw) return open_raw_file(file, dataset, declared);
  std::unique_ptr<Dataset> opened = open_as_stored(file, format, dataset);
  if (declared) opened->name_minifloat(declared->dtype);
  return opened;
}

void prepare_hdf5() { hdf5::work_without_locks(); }

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

}  // namespace opvet

#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <unordered_set>

#include "store/arrays/dataset.hpp"

// All of it throws InputError.
namespace opvet {

// Datasets by path: a file of any format that opvet reads, or a folder of such files.
class Archive {
 public:
  virtual ~Archive() = default;

  // As "/layer2/out", which in a folder is layer2/out.npy. In creation order where the file tracks it, else in natural
  // order.
  const std::vector<std::string>& paths() const { return paths_; }
  bool has(const std::string& path) const { return listed_.contains(path); }
  bool in_creation_order() const { return in_creation_order_; }
  // The other files of a folder, as "/layer2/out.pt". Each has the error that reading it gave, if that was tried.
  const std::map<std::string, std::string>& other_files() const { return other_files_; }
  std::unique_ptr<Dataset> open(const std::string& path) const;

 protected:
  explicit Archive(std::filesystem::path file) : file_(std::move(file)) {}
  // Refuses a path that it has already.
  void add(const std::string& path);
  // Adds the array of this name under the path that h5py would give it, and returns that.
  std::string add_named(const std::string& name);
  virtual std::unique_ptr<Dataset> open_listed(const std::string& path) const = 0;

  std::filesystem::path file_;
  std::map<std::string, std::string> other_files_;
  bool in_creation_order_ = false;

 private:
  std::vector<std::string> paths_;
  std::unordered_set<std::string> listed_;
};

// A file or a folder, or one dataset of a file.
struct DatasetPlace {
  // "a.npz:/x" is a dataset, unless a file has that whole name.
  explicit DatasetPlace(const std::filesystem::path& typed);

  // Whether it is a file of one array, or names a dataset.
  bool is_one_array() const;
  bool is_raw() const;

  std::filesystem::path file;
  std::string dataset;  // empty for all; of a raw file its type, as "/float32[2,3]"
};

// Where `place` is one array, it gets its path from `named_after`.
std::unique_ptr<Archive> open_archive(const DatasetPlace& place, const DatasetPlace& named_after);
inline std::unique_ptr<Archive> open_archive(const std::filesystem::path& path) {
  return open_archive(DatasetPlace(path), DatasetPlace(path));
}

// `dataset` is empty for a file of one array. Raw entries, and minifloats without a name, get the `declared` type.
std::unique_ptr<Dataset> open_dataset(const std::filesystem::path& file, const std::string& dataset,
                                      const std::optional<TensorType>& declared = std::nullopt);

// Lets HDF5 files open on a file system without locks, unless the user has set HDF5_USE_FILE_LOCKING. A file that
// another program holds for writing is still refused. It changes the environment, so call it before any thread starts.
void prepare_hdf5();

// As "1.10.8".
std::string hdf5_version();

}  // namespace opvet

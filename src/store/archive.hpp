#pragma once

#include <filesystem>
#include <memory>

#include "store/dataset.hpp"

namespace opvet {

// Datasets by path: an HDF5 file, a folder of .npy files, or one .npy file. Throws InputError.
class Archive {
 public:
  virtual ~Archive() = default;

  // As "/layer2/out", which in a folder is layer2/out.npy. In creation order where the file tracks it, else in natural
  // order.
  const std::vector<std::string>& paths() const { return paths_; }
  bool in_creation_order() const { return in_creation_order_; }
  // The other files of a folder, as "/layer2/out.pt".
  const std::vector<std::string>& other_files() const { return other_files_; }
  virtual std::unique_ptr<Dataset> open(const std::string& path) const = 0;

 protected:
  std::vector<std::string> paths_;
  std::vector<std::string> other_files_;
  bool in_creation_order_ = false;
};

// A lone .npy file's dataset has the stem of `named_after`.
std::unique_ptr<Archive> open_archive(const std::filesystem::path& path, const std::filesystem::path& named_after);

bool is_npy_file(const std::filesystem::path& path);

// As "1.10.8".
std::string hdf5_version();

}  // namespace opvet

#pragma once

#include <memory>

#include "store/arrays/dataset.hpp"
#include "store/arrays/hdf5.hpp"

namespace opvet::hdf5 {

// Refuses whatever HDF5 would read wrongly without a word, such as entries that were never written.
std::unique_ptr<Dataset> open_dataset(Object object);

// The dataset at `path` below `root`; a missing one gets a message with the nearest name.
std::unique_ptr<Dataset> open_dataset(const Object& root, const std::string& path);

}  // namespace opvet::hdf5

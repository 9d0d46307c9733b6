#pragma once

#include "store/arrays/dataset.hpp"
#include "store/arrays/hdf5.hpp"

namespace opvet::hdf5 {

// The type of a dtype's entries in memory, which is also the one written. Bools are h5py's enum.
Handle type_of(DType dtype);

// How to read the entries of a dataset.
struct Reading {
  Contents contents;
  Handle memory_type;
};

Reading reading_of(hid_t file_type, const std::string& place);

}  // namespace opvet::hdf5

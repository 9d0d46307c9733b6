#pragma once

#include <memory>

#include "store/arrays/dataset.hpp"
#include "store/files/byte_source.hpp"

namespace opvet {

inline constexpr std::size_t kMostArrayAxes = 64;  // as in NumPy

// An array whose entries follow each other without gaps, as a header of .npy or safetensors describes it.
struct PackedArray {
  Contents contents;
  char kind = 'f';              // NumPy's letter for the type; 'O' where it holds pickled objects
  std::size_t stored_size = 0;  // bytes of an entry in the file
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  std::size_t data_offset = 0;
  int packed_bits = 0;  // of an entry that takes less than a byte; the first has the lowest bits
};

// Without a shape yet.
PackedArray array_of_dtype(DType dtype);
// 0 for a dtype that fills its bytes.
int packed_bits_of(DType dtype);
// Of all its entries, in the file.
std::size_t stored_bytes_of(const PackedArray& array);

// The caller has checked that the source holds all of its entries.
std::unique_ptr<Dataset> open_packed_array(std::shared_ptr<const ByteSource> source, PackedArray array,
                                           std::string place);

}  // namespace opvet

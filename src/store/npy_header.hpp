#pragma once

#include <span>
#include <string>

#include "store/dataset.hpp"

namespace opvet {

inline constexpr std::size_t kLongestNpyHeader = std::size_t{1} << 17;

struct NpyHeader {
  Contents contents;
  char kind = 'f';              // NumPy's letter for the type
  std::size_t stored_size = 0;  // bytes of an entry in the file
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  std::size_t data_offset = 0;
};

// Parses the first bytes of a .npy file of version 1 to 3. Throws InputError, whose message starts with `place`.
NpyHeader parse_npy_header(std::span<const std::byte> bytes, const std::string& place);

}  // namespace opvet

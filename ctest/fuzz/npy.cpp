#include "base/error.hpp"
#include "fuzz/targets.hpp"
#include "store/arrays/npy_header.hpp"

namespace opvet {

bool accepts_npy(std::string_view bytes) {
  try {
    const PackedArray header = parse_npy_header(std::as_bytes(std::span(bytes)), "fuzz.npy");
    ensure(header.data_offset <= bytes.size(), "the header lies within the bytes");
    for (const Index size : header.shape) ensure(size >= 0, "no size is negative");
    return count_of(header.shape) >= 0;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace opvet

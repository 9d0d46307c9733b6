#pragma once

#include <memory>

#include "store/arrays/packed_array.hpp"

namespace opvet {

// The entries of an array with `packed_bits`, each in a byte of its own, from byte 0 on.
std::shared_ptr<const ByteSource> unpacked_bits(std::shared_ptr<const ByteSource> source, const PackedArray& array);

}  // namespace opvet

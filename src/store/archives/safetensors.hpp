#pragma once

#include "store/archives/archive.hpp"
#include "store/arrays/packed_array.hpp"

// A safetensors file is the length of its header in 8 bytes, the header as JSON, and the entries of each tensor.
namespace opvet {

using NamedArrays = std::vector<std::pair<std::string, PackedArray>>;

// In natural order of their names. Throws InputError unless the tensors fill the file exactly.
NamedArrays read_safetensors_header(const ByteSource& source, const std::string& place);

std::unique_ptr<Archive> open_safetensors(const std::filesystem::path& path);

}  // namespace opvet

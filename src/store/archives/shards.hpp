#pragma once

#include "store/archives/archive.hpp"

namespace opvet {

// The tensors of all safetensors files that an index such as model.safetensors.index.json names in its "weight_map".
std::unique_ptr<Archive> open_shards(const std::filesystem::path& index);

}  // namespace opvet

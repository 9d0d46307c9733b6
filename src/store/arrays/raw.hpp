#pragma once

#include <filesystem>
#include <memory>

#include "store/arrays/dataset.hpp"

// Files of nothing but entries, little-endian and in row-major order. All of it throws InputError.
namespace opvet {

// Codes of 4 or 6 bits take a byte each or are packed, whichever the file's size shows.
std::unique_ptr<Dataset> open_raw(const std::filesystem::path& path, const TensorType& type);
// With the contents and the shape of another array.
std::unique_ptr<Dataset> open_raw_like(const std::filesystem::path& path, const Dataset& other);
// `type` is as "float32[2,3]", or as "float32" for one axis or the shape of `other`.
std::unique_ptr<Dataset> open_raw_as(const std::filesystem::path& path, std::string_view type, const Dataset* other);

}  // namespace opvet

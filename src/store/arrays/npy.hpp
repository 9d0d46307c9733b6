#pragma once

#include <filesystem>
#include <memory>

#include "store/arrays/dataset.hpp"
#include "store/files/byte_source.hpp"

// All of it throws InputError.
namespace opvet {

std::unique_ptr<Dataset> open_npy(const std::filesystem::path& path);

// The bytes of `member` in the .npz file at `path`.
std::unique_ptr<Dataset> open_npy(std::shared_ptr<const ByteSource> source, const std::filesystem::path& path,
                                  const std::string& member);

// Writes straight into the file, which should be new.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace opvet

#pragma once

#include <cstdint>
#include <filesystem>

namespace opvet {

enum class FileFormat : std::uint8_t { hdf5, npy, npz, safetensors, shard_index, tensor_proto, raw };

constexpr bool holds_one_array(FileFormat format) {
  return format == FileFormat::npy || format == FileFormat::tensor_proto || format == FileFormat::raw;
}

// By the file's first bytes, and where those tell nothing, by its name. Throws InputError, also for a pickle and
// for an unknown format.
FileFormat format_of(const std::filesystem::path& path);

// Whatever the letter case.
bool has_extension(const std::filesystem::path& path, const char* extension);

}  // namespace opvet

#pragma once

#include <cstdint>
#include <filesystem>

namespace opvet {

enum class FileFormat : std::uint8_t { hdf5, npy, npz, safetensors };

// By the file's first bytes, and where those tell nothing, by its name. Throws InputError, also for a pickle.
FileFormat format_of(const std::filesystem::path& path);

// Whatever the letter case.
bool has_extension(const std::filesystem::path& path, const char* extension);

}  // namespace opvet

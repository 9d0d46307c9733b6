#pragma once

#include "store/archives/archive.hpp"

namespace opvet {

// A zip file of .npy files, as numpy.savez and numpy.savez_compressed write it.
std::unique_ptr<Archive> open_npz(const std::filesystem::path& path);

}  // namespace opvet

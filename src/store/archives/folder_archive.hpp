#pragma once

#include "store/archives/archive.hpp"

namespace opvet {

// The files in and below a folder. a/b.npy or a/b.pb is dataset "/a/b", and array x of a/c.npz or a/c.safetensors is
// "/a/c.npz:/x".
std::unique_ptr<Archive> open_folder(const std::filesystem::path& folder);

}  // namespace opvet

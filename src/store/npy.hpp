#pragma once

#include <filesystem>
#include <memory>

#include "store/dataset.hpp"

namespace opvet {

std::unique_ptr<Dataset> open_npy(const std::filesystem::path& path);

}  // namespace opvet

#pragma once

#include <filesystem>
#include <memory>

#include "store/arrays/dataset.hpp"

namespace opvet {

// A file that holds one TensorProto of ONNX. It is read whole. Throws InputError.
std::unique_ptr<Dataset> open_tensor_proto(const std::filesystem::path& path);

}  // namespace opvet

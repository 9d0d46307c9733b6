#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "graph/attrs.hpp"
#include "tensor/tensor.hpp"

namespace opvet {

// Writes each input as a .npy file whose path begins with `start`, and describes the call as
// src/python/opvet/_repro.py reads it. Throws InputError.
nlohmann::json store_call(const std::string& start, const NamedTensors& inputs,
                          const std::vector<std::pair<std::string, std::string>>& attrs);

}  // namespace opvet

#pragma once

#include <functional>

#include "spec/case.hpp"

// Specs to validated cases. All of it throws InputError, as "FILE: /json/pointer: what was found and is allowed".
namespace opvet {

// The type of the tensor that an input's `file` names; `dataset` is empty for .npy. Throws InputError.
// Without one, such an input must state its shape.
using StoredTypeReader = std::function<TensorType(const std::filesystem::path& path, const std::string& dataset)>;

// It stops soon after the limit, which the parser then reports.
std::string read_spec_text(const std::filesystem::path& path);

// Every case of these files, and of the spec files below these folders, in a stable order.
std::vector<Case> load_specs(const std::vector<std::filesystem::path>& paths, const StoredTypeReader& stored_type = {});

// The cases of a spec's text. `path` gives the suite's name, and the folder that relative paths start from.
std::vector<Case> parse_spec(std::string_view text, const std::filesystem::path& path,
                             const StoredTypeReader& stored_type = {});

}  // namespace opvet

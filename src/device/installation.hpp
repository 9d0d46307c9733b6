#pragma once

#include <filesystem>

// Where the program's parts lie. They are found from its own path, so an installed tree can be moved.
namespace opvet {

std::filesystem::path library_directory();  // lib/opvet: the worker and the cuda module
std::filesystem::path data_directory();     // share/opvet: the Python bridge, specs and examples

}  // namespace opvet

#pragma once

#include <filesystem>
#include <string>

// Where the program's parts lie. They are found from its own path, so an installed tree can be moved.
namespace opvet {

std::filesystem::path library_directory();  // lib/opvet: the worker and the cuda module
std::filesystem::path data_directory();     // share/opvet: the Python bridge, specs and examples

std::string python_program();  // $OPVET_PYTHON, or else python3

}  // namespace opvet

#pragma once

#include <filesystem>
#include <string>

namespace opvet {

// Writes OP.json and OP_kernels.py into `folder`, which pass as they are, and returns what to tell the user: the files
// and the next command. An `op` outside the catalogue starts a user's own op. `data` is the installed share/opvet.
// Throws InputError, having written nothing, where either file exists.
std::string write_starter(const std::string& op, const std::filesystem::path& folder,
                          const std::filesystem::path& data);

}  // namespace opvet

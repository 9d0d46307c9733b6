#pragma once

#include <filesystem>
#include <string>

namespace opvet {

struct Starter {
  std::string spec;
  std::string kernels;
  std::string remark;  // a line for the user, or nothing
};

// Writes OP.json and OP_kernels.py into `folder`, which pass as they are. An `op` outside the catalogue starts a user's
// own op. `data` is the installed share/opvet. Throws InputError, having written nothing, where either file exists.
Starter write_starter(const std::string& op, const std::filesystem::path& folder, const std::filesystem::path& data);

}  // namespace opvet

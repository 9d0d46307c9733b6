#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace opvet {

// Accounts for the files of folders `a` and `b` that were not read, as Archive::other_files has them. Gives a note that
// lists them, and throws InputError for one that may hold tensors and is not the same on both sides.
std::string account_for_other_files(const std::filesystem::path& a, const std::filesystem::path& b,
                                    const std::map<std::string, std::string>& files);

}  // namespace opvet

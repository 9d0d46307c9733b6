#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace opvet {

// Accounts for the files of folders `a` and `b` that are not .npy, each named as "/layer2/out.pt". Gives a note that
// lists them, and throws InputError for one that may hold tensors and is not the same on both sides.
std::string account_for_other_files(const std::filesystem::path& a, const std::filesystem::path& b,
                                    const std::set<std::string>& files);

}  // namespace opvet

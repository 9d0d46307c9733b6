#pragma once

#include <filesystem>
#include <string>

// Loading a pickle runs code that it names, so opvet loads none. These throw InputError with a command that converts
// it.
namespace opvet {

// A file of pickle.dump, or an array of objects: a .npy file, or `member` of a .npz file.
[[noreturn]] void refuse_pickle(const std::filesystem::path& path, const std::string& member = "");

// A file of torch.save.
[[noreturn]] void refuse_torch_pickle(const std::filesystem::path& path);

}  // namespace opvet

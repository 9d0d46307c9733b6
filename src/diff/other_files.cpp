#include "diff/other_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <vector>

#include "base/error.hpp"

namespace opvet {
namespace {

constexpr std::array kTensorExtensions{".npz",  ".pt",   ".pth",    ".safetensors", ".h5",       ".hdf5", ".hdf",
                                       ".mat",  ".pkl",  ".pickle", ".bin",         ".raw",      ".dat",  ".pb",
                                       ".onnx", ".ckpt", ".gguf",   ".pdparams",    ".pdtensor", ".gz"};

bool may_hold_tensors(const std::filesystem::path& file) {
  return std::ranges::any_of(
      kTensorExtensions, [&](const char* extension) { return strcasecmp(file.extension().c_str(), extension) == 0; });
}

bool have_same_bytes(const std::filesystem::path& a, const std::filesystem::path& b) {
  if (!std::filesystem::is_regular_file(a) || !std::filesystem::is_regular_file(b)) return false;
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return first && second && std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

}  // namespace

std::string account_for_other_files(const std::filesystem::path& a, const std::filesystem::path& b,
                                    const std::set<std::string>& files) {
  constexpr std::size_t kMostNamed = 5;
  for (const std::string& file : files) {
    if (!may_hold_tensors(file) || have_same_bytes(a / file.substr(1), b / file.substr(1))) continue;
    throw InputError(
        fmt::format("{} is not the same in {} and {}, and in a folder diff reads only .npy files; save it as such, or "
                    "leave it out with --exclude",
                    file, a.string(), b.string()));
  }
  const std::vector<std::string> named(
      files.begin(), std::next(files.begin(), std::min(std::ssize(files), std::ptrdiff_t{kMostNamed})));
  return fmt::format("not read, since they are not .npy: {}{}", fmt::join(named, ", "),
                     files.size() > kMostNamed ? fmt::format(" and {} more", files.size() - kMostNamed) : "");
}

}  // namespace opvet

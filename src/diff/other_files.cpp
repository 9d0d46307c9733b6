#include "diff/other_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <vector>

#include "base/error.hpp"
#include "store/archives/file_format.hpp"
#include "store/archives/npz.hpp"

namespace opvet {
namespace {

constexpr std::array kTensorExtensions{".npz",  ".pt",   ".pth",    ".safetensors", ".h5",       ".hdf5", ".hdf",
                                       ".mat",  ".pkl",  ".pickle", ".bin",         ".raw",      ".dat",  ".pb",
                                       ".onnx", ".ckpt", ".gguf",   ".pdparams",    ".pdtensor", ".gz"};

bool may_hold_tensors(const std::filesystem::path& file) {
  return std::ranges::any_of(kTensorExtensions, [&](const char* extension) { return has_extension(file, extension); });
}

bool have_same_bytes(const std::filesystem::path& a, const std::filesystem::path& b) {
  if (!std::filesystem::is_regular_file(a) || !std::filesystem::is_regular_file(b)) return false;
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return first && second && std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

// For a pickle, this has the command that converts it.
std::string why_unread(const std::filesystem::path& file) {
  try {
    if (std::filesystem::exists(file) && format_of(file) == FileFormat::npz) open_npz(file);
  } catch (const InputError& error) {
    return error.what();
  }
  return "in a folder, diff reads .npy, .npz, .safetensors and .pb files, and a raw .bin file whose name the other "
         "side has as one of those";
}

}  // namespace

std::string account_for_other_files(const std::filesystem::path& a, const std::filesystem::path& b,
                                    const std::map<std::string, std::string>& files) {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> named;
  for (const auto& [file, error] : files) {
    if (named.size() < kMostNamed) named.push_back(file);
    const std::filesystem::path in_a = a / file.substr(1);
    if (!may_hold_tensors(file) || have_same_bytes(in_a, b / file.substr(1))) continue;
    throw InputError(fmt::format(
        "{} is not the same in {} and {}, and diff cannot read it; convert it, or leave it out with --exclude\n{}",
        file, a.string(), b.string(), error.empty() ? why_unread(in_a) : error));
  }
  return fmt::format("not read: {}{}", fmt::join(named, ", "),
                     files.size() > kMostNamed ? fmt::format(" and {} more", files.size() - kMostNamed) : "");
}

}  // namespace opvet

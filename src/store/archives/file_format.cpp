#include "store/archives/file_format.hpp"

#include <strings.h>

#include <cstring>

#include "base/error.hpp"
#include "base/raw_files.hpp"
#include "store/arrays/hdf5.hpp"
#include "store/arrays/npy_header.hpp"
#include "store/arrays/pickles.hpp"
#include "store/files/input_file.hpp"

namespace opvet {

namespace {

// Raw entries may spell the first bytes of a header by chance, but hardly the ends of one.
bool has_safetensors_header(const InputFile& file) {
  std::uint64_t length = 0;
  const std::string head = file.head(sizeof length + 2);
  if (head.size() < sizeof length + 2 || head[sizeof length] != '{') return false;
  std::memcpy(&length, head.data(), sizeof length);
  if (length < 2 || length > file.size() - sizeof length) return false;
  char last = 0;
  file.read(sizeof length + length - 1, std::as_writable_bytes(std::span(&last, 1)));
  return last == '}' || last == ' ';
}

}  // namespace

FileFormat format_of(const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  const InputFile file(path);
  const std::string head = file.head(16);
  if (has_extension(path, ".pb")) return FileFormat::tensor_proto;  // which has no signature
  if (head.starts_with(kNpyMagic)) return FileFormat::npy;
  if (head.starts_with("\x89HDF")) return FileFormat::hdf5;
  // Its header's length may spell the first bytes of a pickle, so it goes first.
  if (is_named_as_raw(path) ? has_safetensors_header(file) : head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv)
    return FileFormat::safetensors;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return FileFormat::npz;
  if (head.starts_with("\x80\x02\x8a\x0a\x6c\xfc")) refuse_torch_pickle(path);  // as before PyTorch 1.6
  if (is_named_as_raw(path)) return hdf5::has_signature(path) ? FileFormat::hdf5 : FileFormat::raw;
  const bool has_pickle_protocol = head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
  if (has_extension(path, ".safetensors")) return FileFormat::safetensors;
  if (has_pickle_protocol || has_extension(path, ".pkl") || has_extension(path, ".pickle")) refuse_pickle(path);
  if (has_extension(path, ".npy")) return FileFormat::npy;
  if (has_extension(path, ".npz")) return FileFormat::npz;
  if (has_extension(path, ".json")) return FileFormat::shard_index;
  if (has_extension(path, ".h5") || has_extension(path, ".hdf5") || head.starts_with("MATLAB") ||
      hdf5::has_signature(path))
    return FileFormat::hdf5;
  throw InputError(path.string() + (head.empty() ? ": is empty" : ": has an unknown format") +
                   "; expected HDF5, .npy, .npz, safetensors or its index, ONNX's .pb, or raw entries in a file that "
                   "ends in .bin or .raw");
}

bool has_extension(const std::filesystem::path& path, const char* extension) {
  return ::strcasecmp(path.extension().c_str(), extension) == 0;
}

}  // namespace opvet

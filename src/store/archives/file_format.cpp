#include "store/archives/file_format.hpp"

#include <strings.h>

#include "store/arrays/npy_header.hpp"
#include "store/arrays/pickles.hpp"
#include "store/files/input_file.hpp"

namespace opvet {

FileFormat format_of(const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  const std::string head = InputFile(path).head(16);
  if (head.starts_with(kNpyMagic)) return FileFormat::npy;
  if (head.starts_with("\x89HDF")) return FileFormat::hdf5;
  // Its header's length may spell the first bytes of a pickle, so it goes first.
  if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv) return FileFormat::safetensors;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return FileFormat::npz;
  if (head.starts_with("\x80\x02\x8a\x0a\x6c\xfc")) refuse_torch_pickle(path);  // as before PyTorch 1.6
  const bool has_pickle_protocol = head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
  if (has_extension(path, ".safetensors")) return FileFormat::safetensors;
  if (has_pickle_protocol || has_extension(path, ".pkl") || has_extension(path, ".pickle")) refuse_pickle(path);
  if (has_extension(path, ".npy")) return FileFormat::npy;
  if (has_extension(path, ".npz")) return FileFormat::npz;
  return FileFormat::hdf5;  // whose signature may follow a block of the user's
}

bool has_extension(const std::filesystem::path& path, const char* extension) {
  return ::strcasecmp(path.extension().c_str(), extension) == 0;
}

}  // namespace opvet

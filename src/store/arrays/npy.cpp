#include "store/arrays/npy.hpp"

#include <fmt/format.h>

#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "store/arrays/npy_header.hpp"
#include "store/arrays/pickles.hpp"
#include "store/files/input_file.hpp"

namespace opvet {

std::unique_ptr<Dataset> open_npy(const std::filesystem::path& path) {
  return open_npy(std::make_shared<InputFile>(path), path, "");
}

std::unique_ptr<Dataset> open_npy(std::shared_ptr<const ByteSource> source, const std::filesystem::path& path,
                                  const std::string& member) {
  std::string place = member.empty() ? path.string() : fmt::format("{}:/{}", path.string(), member);
  const std::string head = source->head(kLongestNpyHeader);
  PackedArray array = parse_npy_header(std::as_bytes(std::span(head)), place);
  if (array.kind == 'O') refuse_pickle(path, member);

  const std::size_t needed = stored_bytes_of(array);
  const std::size_t found = source->size() - array.data_offset;
  if (found < needed) {
    throw InputError(fmt::format("{}: is truncated: shape {} needs {} bytes, and {} are there", place,
                                 to_text(array.shape), needed, found));
  }
  if (found > needed && array.stored_size > 0) {
    throw InputError(fmt::format("{}: has {} bytes after its array of shape {}; save one array a file", place,
                                 found - needed, to_text(array.shape)));
  }
  return open_packed_array(std::move(source), std::move(array), std::move(place));
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  std::ofstream file(path, std::ios::binary);
  file << npy_header_of(tensor.type());
  file.write(reinterpret_cast<const char*>(tensor.bytes().data()), std::ssize(tensor.bytes()));
  file.close();
  if (!file) throw InputError(fmt::format("{}: cannot write: {}", path.string(), std::strerror(errno)));
}

}  // namespace opvet

#include "store/arrays/raw.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "store/arrays/npy_header.hpp"
#include "store/files/input_file.hpp"

namespace opvet {
namespace {

std::unique_ptr<Dataset> open_raw_entries(const std::filesystem::path& path, PackedArray array, const Shape& shape) {
  auto file = std::make_shared<InputFile>(path);
  array.shape = shape;
  checked_count(shape, array.stored_size, path);
  const std::size_t needed = stored_bytes_of(array);
  if (file->size() != needed) array.packed_bits = packed_bits_of(array.contents.dtype.value());
  if (file->size() != stored_bytes_of(array)) {
    throw InputError(fmt::format(
        "{}: has {} bytes, and raw {} of shape {} needs {}{}", path.string(), file->size(), array.contents.description,
        to_text(shape), needed, array.packed_bits > 0 ? fmt::format(", or {} if packed", stored_bytes_of(array)) : ""));
  }
  return open_packed_array(std::move(file), std::move(array), path);
}

// The names of dtypes, and those of complex numbers.
std::optional<PackedArray> array_of_type_name(std::string_view name) {
  if (name == "complex64" || name == "complex128") return array_of_npy_type(name == "complex64" ? "c8" : "c16");
  const std::optional<DType> dtype = parse_dtype(name);
  return dtype ? std::optional(array_of_dtype(*dtype)) : std::nullopt;
}

}  // namespace

std::unique_ptr<Dataset> open_raw(const std::filesystem::path& path, const TensorType& type) {
  return open_raw_entries(path, array_of_dtype(type.dtype), type.shape);
}

std::unique_ptr<Dataset> open_raw_like(const std::filesystem::path& path, const Dataset& other) {
  const std::optional<PackedArray> array = array_of_type_name(other.contents().description);
  if (!array) {
    throw InputError(fmt::format("{}: has no dtype of its own, and {} holds {}", path.string(), other.place(),
                                 other.contents().description));
  }
  return open_raw_entries(path, *array, other.shape());
}

std::unique_ptr<Dataset> open_raw_as(const std::filesystem::path& path, std::string_view type, const Dataset* other) {
  const std::size_t bracket = std::min(type.find('['), type.size());
  const std::optional<PackedArray> array = array_of_type_name(type.substr(0, bracket));
  const nlohmann::json sizes = nlohmann::json::parse(type.substr(bracket), nullptr, false);
  const auto is_size = [](const nlohmann::json& size) { return size.is_number_unsigned(); };
  const bool has_shape = sizes.is_array() && std::all_of(sizes.begin(), sizes.end(), is_size);
  if (!array || (bracket < type.size() && !has_shape)) {
    throw InputError(
        fmt::format("{0}: holds raw entries, so expected a type as in {0}:/float32[2,3], not {1:?}; the "
                    "dtypes are {2}, complex64 and complex128",
                    path.string(), type, fmt::join(dtype_names(), ", ")));
  }
  if (has_shape) return open_raw_entries(path, *array, sizes.get<Shape>());
  if (other != nullptr) return open_raw_entries(path, *array, other->shape());
  return open_raw_entries(path, *array, {static_cast<Index>(InputFile(path).size() / array->stored_size)});
}

}  // namespace opvet

#include "store/arrays/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace opvet {

Contents numbers_of(DType dtype) {
  return {.description = std::string(name_of(dtype)), .dtype = dtype, .size = size_of(dtype)};
}

Contents integers_of(std::size_t size, bool is_signed) {
  Contents contents = numbers_of(size < 4 || (size == 4 && is_signed) ? DType::int32 : DType::int64);
  contents.description = fmt::format("{}int{}", is_signed ? "" : "u", 8 * size);
  contents.integer_bytes = size;
  contents.is_uint64 = size == 8 && !is_signed;
  contents.narrow = parse_dtype(contents.description);
  return contents;
}

Contents numbers_stored_by_numpy(DType dtype) {
  Contents contents = numbers_of(dtype);
  contents.is_guessed = is_stored_without_name(dtype);
  return contents;
}

Contents complex_of(DType part) {
  const std::size_t size = 2 * size_of(part);
  return {.description = fmt::format("complex{}", 8 * size), .dtype = part, .is_complex = true, .size = size};
}

bool is_stored_without_name(DType dtype) { return traits_of(dtype).npy_code == "V1"; }

Tensor with_same_bytes(const Tensor& tensor, DType dtype) {
  Tensor other(dtype, tensor.shape());
  std::ranges::copy(tensor.bytes(), other.bytes().begin());
  return other;
}

Index checked_count(const Shape& shape, std::size_t entry_size, const std::string& place) {
  constexpr double kMostBytes = 0x1p56;
  auto bytes = static_cast<double>(std::max<std::size_t>(entry_size, 1));
  for (const Index size : shape) bytes *= size < 0 ? kMostBytes : static_cast<double>(std::max<Index>(size, 1));
  if (bytes >= kMostBytes) throw InputError(fmt::format("{}: shape {} has too many entries", place, to_text(shape)));
  return count_of(shape);
}

void Dataset::refuse(const std::string& cause) const { throw InputError(place_ + ": " + cause); }

std::vector<std::string> Dataset::split_items(std::span<const std::byte> entries, std::size_t size) {
  std::vector<std::string> items;
  for (std::size_t start = 0; start < entries.size(); start += size) {
    const std::string_view item(reinterpret_cast<const char*>(entries.data()) + start, size);
    items.emplace_back(item.substr(0, item.find_last_not_of('\0') + 1));
  }
  return items;
}

void Dataset::name_minifloat(DType dtype) {
  if (contents_.is_guessed && is_stored_without_name(dtype)) contents_ = numbers_of(dtype);
}

Tensor Dataset::to_tensor() const {
  constexpr Index kMostTensorGiB = 8;
  if (!contents_.dtype) {
    refuse(fmt::format("holds {}; a tensor needs numbers or bools", contents_.description));
  }
  if (count_of(shape_) * static_cast<Index>(contents_.size) > kMostTensorGiB << 30) {
    refuse(fmt::format("{} of shape {} is over the limit of {} GiB for one tensor", contents_.description,
                       to_text(shape_), kMostTensorGiB));
  }
  Shape shape = shape_;
  if (contents_.is_complex) shape.push_back(2);
  Tensor tensor(contents_.is_uint64 ? DType::uint64 : *contents_.dtype, shape);
  if (tensor.count() > 0) read(whole(shape_), tensor.bytes());
  if (tensor.dtype() == DType::boolean) {
    for (std::uint8_t& entry : tensor.entries<std::uint8_t>()) entry = entry != 0;
  }
  return tensor.cast(contents_.narrow.value_or(tensor.dtype()));
}

}  // namespace opvet

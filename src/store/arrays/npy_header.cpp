#include "store/arrays/npy_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <set>

#include "base/error.hpp"

namespace opvet {
namespace {

std::string npy_type_of(DType dtype) {
  return fmt::format("{}{}", size_of(dtype) == 1 ? '|' : '<', traits_of(dtype).npy_code);
}

Contents contents_of_npy_type(char kind, std::size_t size, std::string_view type) {
  if ((kind == 'i' || kind == 'u') && std::has_single_bit(size) && size <= 8) return integers_of(size, kind == 'i');
  const auto known = std::ranges::find(kDTypes, type, &DTypeTraits::npy_code);
  if (known != kDTypes.end()) return numbers_stored_by_numpy(known->dtype);
  if (kind == 'f' && size == sizeof(long double)) return numbers_of(DType::float64);
  if (type == "c8") return complex_of(DType::float32);
  if (type == "c16") return complex_of(DType::float64);
  if (kind == 'S') return {.description = "text", .size = size};
  if (kind == 'U') return {.description = "UTF-32 text", .size = size};
  return {.description = fmt::format("entries of type '{}'", type), .size = size};
}

// Reads the Python dict of a header, as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 5), }.
class NpyDictParser {
 public:
  NpyDictParser(std::string_view text, const std::string& place) : rest_(text), place_(place) {}

  PackedArray parse() {
    std::set<std::string_view> keys;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      if (!keys.insert(key).second) damaged(fmt::format("it has '{}' twice", key));
      expect(":");
      value_of(key);
      if (!take(",") && !comes("}")) expect(",");
    }
    if (keys.size() != 3) damaged("it needs 'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  [[noreturn]] void damaged(const std::string& cause) const {
    throw InputError(fmt::format("{}: the .npy header is damaged: {}", place_, cause));
  }

  bool comes(std::string_view word) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(word);
  }

  bool take(std::string_view word) {
    if (!comes(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!take(word)) damaged(fmt::format("expected '{}'", word));
  }

  std::string_view quoted() {
    if (!comes("'") && !comes("\"")) damaged("expected a string");
    const std::size_t end = rest_.find(rest_[0], 1);
    if (end == std::string_view::npos) damaged("a string has no end");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void value_of(std::string_view key) {
    if (key == "descr") return comes("[") ? skip_fields() : parse_type(quoted());
    if (key == "shape") return parse_shape();
    if (key != "fortran_order") damaged(fmt::format("unknown key '{}'", key));
    header_.fortran_order = take("True");
    if (!header_.fortran_order) expect("False");
  }

  void parse_shape() {
    expect("(");
    while (!take(")")) {
      Index size = -1;
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size).ptr;
      if (size < 0) damaged("a size is not a whole number below 2^63");
      if (header_.shape.size() == kMostArrayAxes) damaged(fmt::format("it has over {} axes", kMostArrayAxes));
      header_.shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2 wrote long integers so
      if (!take(",") && !comes(")")) expect(",");
    }
  }

  void skip_fields() {
    header_.contents.description = "records";
    for (int depth = 0;;) {
      if (comes("'") || comes("\"")) {
        if (quoted() == "|O") header_.kind = 'O';
      } else if (take("[")) {
        ++depth;
      } else if (take("]")) {
        if (--depth == 0) return;
      } else {
        if (rest_.empty()) damaged("a list has no end");
        rest_.remove_prefix(1);
      }
    }
  }

  void parse_type(std::string_view type) {
    std::optional<PackedArray> typed = array_of_npy_type(type);
    if (!typed) damaged(fmt::format("unknown type '{}'", type));
    typed->shape = header_.shape;
    typed->fortran_order = header_.fortran_order;
    header_ = *typed;
  }

  std::string_view rest_;
  const std::string& place_;
  PackedArray header_;
};

}  // namespace

std::optional<PackedArray> array_of_npy_type(std::string_view type) {
  PackedArray array{.big_endian = type.starts_with('>')};
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (type.empty()) return std::nullopt;
  array.kind = type[0];
  if (array.kind == 'O') return array;
  std::uint32_t size = 0;
  const auto [end, error] = std::from_chars(type.data() + 1, type.data() + type.size(), size);
  const bool has_unit = array.kind == 'M' || array.kind == 'm';  // as M8[ns]
  if (error != std::errc() || (end != type.data() + type.size() && !has_unit)) return std::nullopt;
  array.stored_size = std::size_t{size} * (array.kind == 'U' ? 4 : 1);
  array.contents = contents_of_npy_type(array.kind, array.stored_size, type);
  return array;
}

PackedArray parse_npy_header(std::span<const std::byte> bytes, const std::string& place) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto refusal = [&](const std::string& cause) { return InputError(place + ": " + cause); };
  if (text.empty()) throw refusal("is empty");
  if (!text.starts_with(kNpyMagic)) throw refusal("is not a .npy file");
  if (text.size() < 12) throw refusal("is truncated within its header");

  const int version = std::to_integer<int>(bytes[6]);
  if (version < 1 || version > 3) {
    throw refusal(fmt::format("has .npy version {}, and opvet reads 1 to 3; save it with version=(3, 0)", version));
  }
  const std::size_t start = version == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;) length = length << 8 | std::to_integer<std::size_t>(bytes[i]);
  if (start + length > kLongestNpyHeader) {
    throw refusal(fmt::format("its header of {} bytes is over the limit of {}", start + length, kLongestNpyHeader));
  }
  if (start + length > text.size()) throw refusal("is truncated within its header");

  PackedArray header = NpyDictParser(text.substr(start, length), place).parse();
  header.data_offset = start + length;
  checked_count(header.shape, header.stored_size, place);
  return header;
}

std::string npy_header_of(const TensorType& type) {
  constexpr std::size_t kPrefixBytes = 10;
  constexpr std::size_t kAlignment = 64;  // of the entries, as NumPy has it
  std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", npy_type_of(type.dtype),
                  fmt::join(type.shape, ", "), type.shape.size() == 1 ? "," : "");
  dict.append(kAlignment - (kPrefixBytes + dict.size()) % kAlignment, ' ').back() = '\n';
  return std::string(kNpyMagic) +
         std::string{1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)} + dict;
}

}  // namespace opvet

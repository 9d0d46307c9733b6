#include "store/archives/safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "store/arrays/npy_header.hpp"
#include "store/files/input_file.hpp"
#include "store/files/natural_order.hpp"

namespace opvet {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kLongestSafetensorsHeader = 100'000'000;  // as in the format's own reader

struct SafetensorsType {
  std::string_view name;
  DType dtype;
};

constexpr std::array<SafetensorsType, 21> kSafetensorsTypes{{{"BOOL", DType::boolean},
                                                             {"U8", DType::uint8},
                                                             {"I8", DType::int8},
                                                             {"U16", DType::uint16},
                                                             {"I16", DType::int16},
                                                             {"U32", DType::uint32},
                                                             {"I32", DType::int32},
                                                             {"U64", DType::uint64},
                                                             {"I64", DType::int64},
                                                             {"F4", DType::float4_e2m1fn},
                                                             {"F6_E2M3", DType::float6_e2m3fn},
                                                             {"F6_E3M2", DType::float6_e3m2fn},
                                                             {"F8_E4M3", DType::float8_e4m3fn},
                                                             {"F8_E5M2", DType::float8_e5m2},
                                                             {"F8_E4M3FNUZ", DType::float8_e4m3fnuz},
                                                             {"F8_E5M2FNUZ", DType::float8_e5m2fnuz},
                                                             {"F8_E8M0", DType::float8_e8m0fnu},
                                                             {"F16", DType::float16},
                                                             {"BF16", DType::bfloat16},
                                                             {"F32", DType::float32},
                                                             {"F64", DType::float64}}};

// A type that is newer than these is read as one row of its bytes.
PackedArray array_of_safetensors_type(const std::string& name, const Shape& shape, Index bytes) {
  const auto* known = std::ranges::find(kSafetensorsTypes, name, &SafetensorsType::name);
  if (known == kSafetensorsTypes.end() && name != "C64") {
    return {.contents = {.description = fmt::format("the bytes of {} {}", name, to_text(shape)), .size = 1},
            .stored_size = 1,
            .shape = {bytes}};
  }
  PackedArray array = name == "C64" ? array_of_npy_type("c8").value() : array_of_dtype(known->dtype);
  array.packed_bits = packed_bits_of(array.contents.dtype.value());
  array.shape = shape;
  return array;
}

class SafetensorsHeader {
 public:
  SafetensorsHeader(const ByteSource& source, const std::string& place) : source_(source), place_(place) {}

  NamedArrays read() {
    using Event = nlohmann::json::parse_event_t;
    std::string name;
    // Each tensor is taken as soon as it ends, so that a name that comes twice is seen twice.
    const auto take = [&](int depth, Event event, const nlohmann::json& value) {
      constexpr int kDeepest = 3;  // a size in a shape
      if (depth > kDeepest || (depth == 0 && event != Event::object_start && event != Event::object_end))
        damaged("it is no JSON object of tensors");
      if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
      if (event == Event::key) name = value.get<std::string>();
      if (event != Event::key && name != "__metadata__") add(name, value);
      return event == Event::key;
    };
    try {
      std::ignore = nlohmann::json::parse(text(), take);
    } catch (const nlohmann::json::exception& error) {
      damaged(error.what());
    }
    require_exact_cover();
    std::ranges::sort(arrays_, naturally_before, &NamedArrays::value_type::first);
    return std::move(arrays_);
  }

 private:
  struct Extent {
    Index begin;
    Index end;
    std::string name;

    auto operator<=>(const Extent&) const = default;
  };

  [[noreturn]] void damaged(const std::string& cause) const {
    throw InputError(fmt::format("{}: the safetensors header is damaged: {}", place_, cause));
  }

  std::string text() {
    std::uint64_t length = 0;
    if (source_.size() >= kLengthBytes) source_.read(0, std::as_writable_bytes(std::span(&length, 1)));
    if (length > kLongestSafetensorsHeader) damaged(fmt::format("it claims a length of {} bytes", length));
    data_start_ = kLengthBytes + length;
    if (data_start_ > source_.size()) throw InputError(place_ + ": is truncated within its header");
    return source_.head(data_start_).substr(kLengthBytes);
  }

  Shape whole_numbers(const std::string& name, const nlohmann::json& tensor, const char* key) const {
    const auto is_whole = [](const nlohmann::json& one) { return one.is_number_unsigned() && one.get<Index>() >= 0; };
    const auto list = tensor.find(key);
    if (list == tensor.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_whole))
      damaged(fmt::format("\"{}\" needs a list of whole numbers as its {}", name, key));
    return list->get<Shape>();
  }

  void add(const std::string& name, const nlohmann::json& tensor) {
    if (!tensor.contains("dtype") || !tensor["dtype"].is_string()) damaged(fmt::format("\"{}\" has no dtype", name));
    const Shape shape = whole_numbers(name, tensor, "shape");
    if (shape.size() > kMostArrayAxes) damaged(fmt::format("\"{}\" has over {} axes", name, kMostArrayAxes));
    const Shape offsets = whole_numbers(name, tensor, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) damaged(fmt::format("\"{}\" needs two rising offsets", name));
    PackedArray array = array_of_safetensors_type(tensor["dtype"].get<std::string>(), shape, offsets[1] - offsets[0]);
    checked_count(array.shape, array.stored_size, fmt::format("{}:/{}", place_, name));
    const auto needed = static_cast<Index>(stored_bytes_of(array));
    if (needed != offsets[1] - offsets[0]) {
      damaged(fmt::format("\"{}\" has {} bytes, and {} of shape {} needs {}", name, offsets[1] - offsets[0],
                          array.contents.description, to_text(array.shape), needed));
    }
    array.data_offset = data_start_ + offsets[0];
    extents_.push_back({offsets[0], offsets[1], name});
    arrays_.emplace_back(name, std::move(array));
  }

  void require_exact_cover() {
    std::ranges::sort(extents_);
    Index end = 0;
    for (const Extent& extent : extents_) {
      if (extent.begin != end)
        damaged(fmt::format("\"{}\" starts at byte {}, and the tensors before it end at {}", extent.name, extent.begin,
                            end));
      end = extent.end;
    }
    const auto found = static_cast<Index>(source_.size() - data_start_);
    if (found < end)
      throw InputError(
          fmt::format("{}: is truncated: its tensors need {} bytes, and {} are there", place_, end, found));
    if (found > end) throw InputError(fmt::format("{}: has {} bytes after its last tensor", place_, found - end));
  }

  const ByteSource& source_;
  const std::string& place_;
  std::size_t data_start_ = 0;
  NamedArrays arrays_;
  std::vector<Extent> extents_;
};

class SafetensorsArchive : public Archive {
 public:
  explicit SafetensorsArchive(const std::filesystem::path& path)
      : Archive(path), source_(std::make_shared<InputFile>(path)) {
    for (auto& [name, array] : read_safetensors_header(*source_, path))
      arrays_.emplace(add_named(name), std::move(array));
  }

 private:
  std::unique_ptr<Dataset> open_listed(const std::string& path) const override {
    return open_packed_array(source_, arrays_.at(path), file_.string() + ":" + path);
  }

  std::shared_ptr<const ByteSource> source_;
  std::map<std::string, PackedArray> arrays_;
};

}  // namespace

NamedArrays read_safetensors_header(const ByteSource& source, const std::string& place) {
  return SafetensorsHeader(source, place).read();
}

std::unique_ptr<Archive> open_safetensors(const std::filesystem::path& path) {
  return std::make_unique<SafetensorsArchive>(path);
}

}  // namespace opvet

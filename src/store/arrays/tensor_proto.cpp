#include "store/arrays/tensor_proto.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.hpp"
#include "store/arrays/npy_header.hpp"
#include "store/files/input_file.hpp"

namespace opvet {
namespace {

constexpr std::size_t kLargestProtobuf = std::size_t{1} << 31;

// The numbers of TensorProto's fields in onnx.proto.
enum ProtoField : protozero::pbf_tag_type {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13
};

struct ProtoType {
  std::string_view name;          // of a dtype, or NumPy's code; empty for what is no number
  ProtoField field = kInt32Data;  // that holds its entries where raw_data does not
  int packed_bits = 0;
};

// By the value of data_type.
constexpr std::array<ProtoType, 29> kProtoTypes{{{},
                                                 {"float32", kFloatData},
                                                 {"uint8"},
                                                 {"int8"},
                                                 {"uint16"},
                                                 {"int16"},
                                                 {"int32"},
                                                 {"int64", kInt64Data},
                                                 {},  // text
                                                 {"bool"},
                                                 {"float16"},
                                                 {"float64", kDoubleData},
                                                 {"uint32", kUint64Data},
                                                 {"uint64", kUint64Data},
                                                 {"c8", kFloatData},
                                                 {"c16", kDoubleData},
                                                 {"bfloat16"},
                                                 {"float8_e4m3fn"},
                                                 {"float8_e4m3fnuz"},
                                                 {"float8_e5m2"},
                                                 {"float8_e5m2fnuz"},
                                                 {"uint8", kInt32Data, 4},
                                                 {"int8", kInt32Data, 4},
                                                 {"float4_e2m1fn", kInt32Data, 4},
                                                 {"float8_e8m0fnu"},
                                                 {"uint8", kInt32Data, 2},
                                                 {"int8", kInt32Data, 2},
                                                 {"float6_e2m3fn", kInt32Data, 6},
                                                 {"float6_e3m2fn", kInt32Data, 6}}};

class HeldBytes : public ByteSource {
 public:
  explicit HeldBytes(std::string bytes) : bytes_(std::move(bytes)) {}

  std::size_t size() const override { return bytes_.size(); }
  void read(std::size_t offset, std::span<std::byte> bytes) const override {
    std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(offset, bytes.size()), bytes.begin());
  }

 private:
  std::string bytes_;
};

class TensorProtoParser {
 public:
  explicit TensorProtoParser(const std::filesystem::path& path) : place_(path) {
    const InputFile file(path);
    if (file.size() > kLargestProtobuf) refuse("it is over 2 GiB");
    message_ = file.head(file.size());
  }

  std::unique_ptr<Dataset> parse() {
    const ProtoType& type = read_type();
    const std::optional<DType> dtype = parse_dtype(type.name);
    PackedArray array = dtype ? array_of_dtype(*dtype) : array_of_npy_type(type.name).value();
    array.shape = shape_;
    checked_count(shape_, array.stored_size, place_);
    std::string entries = has_raw_data_ ? bytes_of(kRawData, 1) : bytes_of(type.field, array.stored_size);
    // In int32_data, codes of 6 bits stand alone.
    array.packed_bits = has_raw_data_ || type.packed_bits != 6 ? type.packed_bits : 0;
    if (entries.size() != stored_bytes_of(array)) {
      throw InputError(fmt::format("{}: has {} bytes of entries, and {} of shape {} needs {}", place_, entries.size(),
                                   array.contents.description, to_text(shape_), stored_bytes_of(array)));
    }
    return open_packed_array(std::make_shared<HeldBytes>(std::move(entries)), std::move(array), place_);
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw InputError(fmt::format("{}: expected one TensorProto of ONNX, but {}", place_, cause));
  }

 private:
  using Wire = protozero::pbf_wire_type;

  // A repeated field may come packed, or one number at a time.
  template <class Take>
  void each_integer(protozero::pbf_reader& field, Take take) const {
    if (field.wire_type() == Wire::varint) return take(field.get_uint64());
    if (field.wire_type() != Wire::length_delimited) refuse(fmt::format("field {} holds no integers", field.tag()));
    for (const std::uint64_t number : field.get_packed_uint64()) take(number);
  }

  const ProtoType& read_type() {
    std::uint64_t code = 0;
    for (protozero::pbf_reader field(message_); field.next();) {
      has_raw_data_ |= field.tag() == kRawData;
      if (field.tag() == kExternalData) refuse("its entries are in another file; save it without external data");
      if (field.tag() == kDims) {
        each_integer(field, [&](std::uint64_t size) { shape_.push_back(static_cast<Index>(size)); });
      } else if (field.tag() == kDataType && field.wire_type() == Wire::varint) {
        code = field.get_uint64();
      } else {
        field.skip();
      }
    }
    if (code == 0) refuse("it has no data_type");
    if (code >= kProtoTypes.size() || kProtoTypes.at(code).name.empty())
      refuse(fmt::format("its data_type {} is no type of numbers that opvet knows", code));
    if (shape_.size() > kMostArrayAxes) refuse(fmt::format("it has over {} axes", kMostArrayAxes));
    return kProtoTypes.at(code);
  }

  // Each integer gives its lowest `size` bytes.
  std::string bytes_of(ProtoField wanted, std::size_t size) const {
    std::string bytes;
    const auto append = [&](std::uint64_t bits, std::size_t count) {
      bytes.append(reinterpret_cast<const char*>(&bits), count);
    };
    for (protozero::pbf_reader field(message_); field.next(wanted);) {
      if (wanted == kInt32Data || wanted == kInt64Data || wanted == kUint64Data) {
        each_integer(field, [&](std::uint64_t number) { append(number, size); });
      } else if (field.wire_type() == Wire::length_delimited) {
        const protozero::data_view packed = field.get_view();
        bytes.append(packed.data(), packed.size());
      } else if (field.wire_type() == Wire::fixed32) {
        append(field.get_fixed32(), sizeof(float));
      } else if (field.wire_type() == Wire::fixed64) {
        append(field.get_fixed64(), sizeof(double));
      } else {
        refuse(fmt::format("field {} holds an integer", field.tag()));
      }
    }
    return bytes;
  }

  std::string place_;
  std::string message_;
  Shape shape_;
  bool has_raw_data_ = false;
};

}  // namespace

std::unique_ptr<Dataset> open_tensor_proto(const std::filesystem::path& path) {
  TensorProtoParser parser(path);
  try {
    return parser.parse();
  } catch (const protozero::exception&) {
    parser.refuse("it is truncated, damaged or no protobuf");
  }
}

}  // namespace opvet

#include "store/arrays/hdf5_types.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opvet::hdf5 {
namespace {

Handle copy_type(hid_t type) { return {H5Tcopy(type), "a type"}; }

Handle half_type(std::size_t exponent_bits) {
  Handle type = copy_type(H5T_IEEE_F32LE);
  H5Tset_fields(type, 15, 15 - exponent_bits, exponent_bits, 0, 15 - exponent_bits);
  H5Tset_size(type, 2);
  H5Tset_ebias(type, (std::size_t{1} << (exponent_bits - 1)) - 1);
  return type;
}

// HDF5 rounds halves wrongly and widens them slowly, so they are read as the bits that they are.
Reading float_reading(hid_t type) {
  Handle little = copy_type(type);
  H5Tset_order(little, H5T_ORDER_LE);
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    if (H5Tget_size(type) == size_of(dtype) && H5Tequal(little, type_of(dtype)) > 0) {
      return {numbers_of(dtype), std::move(little)};
    }
  }
  const DType dtype = H5Tget_size(type) <= 4 ? DType::float32 : DType::float64;
  return {numbers_of(dtype), type_of(dtype)};
}

Reading integer_reading(hid_t type) {
  const std::size_t size = H5Tget_size(type);
  if (size > 8) return {{.description = fmt::format("integers of {} bytes", size), .size = size}, copy_type(type)};
  const Contents contents = integers_of(size, H5Tget_sign(type) != H5T_SGN_NONE);
  if (contents.is_uint64) return {contents, copy_type(H5T_NATIVE_UINT64)};
  return {contents, copy_type(contents.size == 4 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64)};
}

Reading enum_reading(hid_t type, const std::string& place) {
  std::uint8_t yes = 0;
  if (H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 && H5Tenum_valueof(type, "TRUE", &yes) >= 0 && yes == 1) {
    return {numbers_of(DType::boolean), copy_type(type)};
  }
  return integer_reading(Handle(H5Tget_super(type), place));
}

// h5py stores NumPy's bfloat16 and float8 as opaque data, with NumPy's code in the tag if it has one.
Reading opaque_reading(hid_t type) {
  const std::size_t size = H5Tget_size(type);
  const std::string tag = take_texts({H5Tget_tag(type)})[0];
  if (size == 2 && (tag.empty() || tag.ends_with("V2") || tag.ends_with("bfloat16"))) {
    return {numbers_of(DType::bfloat16), copy_type(type)};
  }
  for (const DTypeTraits& traits : kDTypes) {
    if (size != 1 || !is_minifloat(traits.dtype)) continue;
    if (tag.ends_with(name_of(traits.dtype))) return {numbers_of(traits.dtype), copy_type(type)};
    if (tag.ends_with(traits.npy_code)) return {numbers_stored_by_numpy(traits.dtype), copy_type(type)};
  }
  const std::string tagged = tag.empty() ? "" : fmt::format(" tagged \"{}\"", tag);
  return {{.description = fmt::format("opaque entries of {} bytes{}", size, tagged), .size = size}, copy_type(type)};
}

// Text of a fixed length is read with zeros as its padding, whatever the file pads with.
Reading text_reading(hid_t type) {
  Handle memory = copy_type(type);
  if (H5Tis_variable_str(type) <= 0) H5Tset_strpad(memory, H5T_STR_NULLPAD);
  return {{.description = "text", .size = H5Tget_size(memory)}, std::move(memory)};
}

bool has_fixed_size(hid_t type, const std::string& place) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ARRAY) return has_fixed_size(Handle(H5Tget_super(type), place), place);
  for (int member = 0; kind == H5T_COMPOUND && member < H5Tget_nmembers(type); ++member) {
    if (!has_fixed_size(Handle(H5Tget_member_type(type, member), place), place)) return false;
  }
  return kind != H5T_VLEN && kind != H5T_REFERENCE && H5Tis_variable_str(type) <= 0;
}

Reading record_reading(hid_t type, const std::string& place) {
  if (!has_fixed_size(type, place)) return {{.description = "references or entries of varying length"}, {}};
  Handle memory(H5Tget_native_type(type, H5T_DIR_DEFAULT), place);
  std::vector<std::string> fields;
  if (H5Tget_class(type) == H5T_COMPOUND) {
    H5Tpack(memory);
    for (int member = 0; member < H5Tget_nmembers(memory); ++member) {
      const Reading field = reading_of(Handle(H5Tget_member_type(memory, member), place), place);
      fields.push_back(take_texts({H5Tget_member_name(memory, member)})[0] + ": " + field.contents.description);
    }
  }
  for (const DType part : {DType::float32, DType::float64}) {
    const std::string name(name_of(part));
    const bool is_complex =
        fields == std::vector{"r: " + name, "i: " + name} && H5Tget_size(memory) == 2 * size_of(part);
    if (is_complex) return {complex_of(part), std::move(memory)};
  }
  const std::size_t size = H5Tget_size(memory);
  const std::string description = fmt::format("records of {} bytes ({})", size, fmt::join(fields, ", "));
  return {{.description = description, .size = size}, std::move(memory)};
}

}  // namespace

Handle type_of(DType dtype) {
  if (is_half(dtype)) return half_type(traits_of(dtype).exponent_bits);
  if (is_float(dtype)) return copy_type(dtype == DType::float32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
  if (is_minifloat(dtype)) {
    Handle type(H5Tcreate(H5T_OPAQUE, 1), "float8");
    H5Tset_tag(type, std::string(name_of(dtype)).c_str());
    return type;
  }
  if (dtype != DType::boolean) {
    Handle type = copy_type(traits_of(dtype).kind == DTypeKind::integer ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64);
    H5Tset_size(type, size_of(dtype));
    return type;
  }
  Handle type(H5Tenum_create(H5T_NATIVE_INT8), "bool");
  for (const bool value : {false, true}) H5Tenum_insert(type, value ? "TRUE" : "FALSE", &value);
  return type;
}

Reading reading_of(hid_t file_type, const std::string& place) {
  switch (H5Tget_class(file_type)) {
    case H5T_FLOAT:
      return float_reading(file_type);
    case H5T_INTEGER:
      return integer_reading(file_type);
    case H5T_ENUM:
      return enum_reading(file_type, place);
    case H5T_OPAQUE:
      return opaque_reading(file_type);
    case H5T_STRING:
      return text_reading(file_type);
    case H5T_BITFIELD:  // PyTables' bool
      if (H5Tget_size(file_type) == 1) return {numbers_of(DType::boolean), copy_type(file_type)};
      [[fallthrough]];
    default:
      return record_reading(file_type, place);
  }
}

}  // namespace opvet::hdf5

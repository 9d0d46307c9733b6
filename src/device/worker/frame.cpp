#include "device/worker/frame.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include <cstring>
#include <system_error>

#include "device/device.hpp"
#include "device/wire/channel.hpp"

namespace opvet {
namespace {

// The table of dtypes cannot include the headers whose numbers it holds.
constexpr bool has_numbers(DType dtype, int dlpack_code, std::uint32_t plugin_bit) {
  return traits_of(dtype).dlpack_code == dlpack_code && traits_of(dtype).plugin_bit == plugin_bit;
}
static_assert(has_numbers(DType::int64, kDLInt, 0) && has_numbers(DType::boolean, OPVET_DL_BOOL, 0));
static_assert(has_numbers(DType::float16, kDLFloat, OPVET_FLOAT16));
static_assert(has_numbers(DType::bfloat16, kDLBfloat, OPVET_BFLOAT16));
static_assert(has_numbers(DType::float32, kDLFloat, OPVET_FLOAT32));
static_assert(has_numbers(DType::float64, kDLFloat, OPVET_FLOAT64));
static_assert(has_numbers(DType::int8, kDLInt, OPVET_INT8));
static_assert(has_numbers(DType::int16, kDLInt, OPVET_INT16));
static_assert(has_numbers(DType::uint8, kDLUInt, OPVET_UINT8));
static_assert(has_numbers(DType::uint16, kDLUInt, OPVET_UINT16));
static_assert(has_numbers(DType::float8_e4m3fn, OPVET_DL_FLOAT8_E4M3FN, OPVET_FLOAT8_E4M3FN));
static_assert(has_numbers(DType::float8_e5m2, OPVET_DL_FLOAT8_E5M2, OPVET_FLOAT8_E5M2));
static_assert(has_numbers(DType::float8_e4m3fnuz, OPVET_DL_FLOAT8_E4M3FNUZ, OPVET_FLOAT8_E4M3FNUZ));
static_assert(has_numbers(DType::float8_e5m2fnuz, OPVET_DL_FLOAT8_E5M2FNUZ, OPVET_FLOAT8_E5M2FNUZ));
static_assert(has_numbers(DType::float8_e8m0fnu, OPVET_DL_FLOAT8_E8M0FNU, OPVET_FLOAT8_E8M0FNU));
static_assert(has_numbers(DType::float6_e2m3fn, OPVET_DL_FLOAT6_E2M3FN, OPVET_FLOAT6_E2M3FN));
static_assert(has_numbers(DType::float6_e3m2fn, OPVET_DL_FLOAT6_E3M2FN, OPVET_FLOAT6_E3M2FN));
static_assert(has_numbers(DType::float4_e2m1fn, OPVET_DL_FLOAT4_E2M1FN, OPVET_FLOAT4_E2M1FN));

char* kernel_name_memory() {
  static void* const memory = mmap(nullptr, kKernelNameBytes, PROT_READ | PROT_WRITE, MAP_SHARED, kWorkerMemory, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return static_cast<char*>(memory);
}

struct AttrFiller {
  OpvetAttr& attr;

  void operator()(std::monostate /*null*/) const { attr.kind = OPVET_ATTR_NULL; }
  void operator()(bool flag) const { attr = {.kind = OPVET_ATTR_BOOL, .integer = flag ? 1 : 0}; }
  void operator()(Index integer) const {
    attr = {.kind = OPVET_ATTR_INTEGER, .integer = integer, .real = static_cast<double>(integer)};
  }
  void operator()(double real) const { attr = {.kind = OPVET_ATTR_REAL, .real = real}; }
  void operator()(const std::string& text) const { attr = {.kind = OPVET_ATTR_STRING, .string = text.c_str()}; }
  void operator()(const Shape& list) const {
    attr = {.kind = OPVET_ATTR_INTEGERS, .integers = list.data(), .count = list.size()};
  }
  void operator()(const std::vector<double>& list) const {
    attr = {.kind = OPVET_ATTR_REALS, .reals = list.data(), .count = list.size()};
  }
};

}  // namespace

void note_running_kernel(std::string_view name) {
  char* memory = kernel_name_memory();
  memory[name.copy(memory, kCallCountOffset - 1)] = '\0';
  static std::uint64_t calls = 0;
  ++calls;
  std::memcpy(memory + kCallCountOffset, &calls, sizeof calls);
}

std::string_view running_kernel() { return kernel_name_memory(); }

DLDataType to_dlpack(DType dtype) {
  return {traits_of(dtype).dlpack_code, static_cast<std::uint8_t>(traits_of(dtype).bits), 1};
}

std::optional<DType> from_dlpack(DLDataType dtype) {
  for (const DTypeTraits& candidate : kDTypes) {
    const DLDataType known = to_dlpack(candidate.dtype);
    if (known.code == dtype.code && known.bits == dtype.bits && known.lanes == dtype.lanes) return candidate.dtype;
  }
  return std::nullopt;
}

View::View(const TensorType& type, Shape strides, DLDevice device, std::byte* data)
    : shape_(type.shape), strides_(std::move(strides)) {
  // A scalar's lists are empty but not null: to DLPack, null strides mean that there are none.
  shape_.reserve(1);
  strides_.reserve(1);
  tensor_ = {data, device, static_cast<int>(shape_.size()), to_dlpack(type.dtype), shape_.data(), strides_.data(), 0};
}

void scatter(const Tensor& tensor, const Placement& placement, std::byte* buffer) {
  const std::size_t size = size_of(tensor.dtype());
  std::byte* start = buffer + placement.offset * size;
  if (placement.strides == packed_strides(tensor.shape())) {
    std::copy_n(tensor.bytes().data(), tensor.bytes().size(), start);
    return;
  }
  const std::byte* entry = tensor.bytes().data();
  for (const Index offset : offsets_of(tensor.shape(), placement.strides)) {
    std::memcpy(start + offset * size, entry, size);
    entry += size;
  }
}

Frame::Frame(const OpvetKernel& kernel, const Attrs& attrs) : kernel_(kernel), attrs_(attrs.items().size()) {
  for (std::size_t i = 0; i < attrs_.size(); ++i) {
    std::visit(AttrFiller{attrs_[i]}, attrs.items()[i].second);
    attrs_[i].size = sizeof(OpvetAttr);
    attrs_[i].name = attrs.items()[i].first.c_str();
    attr_pointers_.push_back(&attrs_[i]);
  }
}

void Frame::call(Memory& memory) {
  OpvetCall call{sizeof call,    kernel_.name,          inputs.data(),         inputs.size(),  outputs.data(),
                 outputs.size(), attr_pointers_.data(), attr_pointers_.size(), memory.stream()};
  call.host = this;
  call.allocate = [](OpvetCall* self, std::size_t index, DLDataType dtype, int rank, const std::int64_t* shape) {
    const Frame& frame = *static_cast<Frame*>(self->host);
    return frame.allocate ? frame.allocate(index, dtype, rank, shape) : nullptr;
  };
  call.fail = [](OpvetCall* self, OpvetStatus status, const char* message) {
    static_cast<Frame*>(self->host)->reason_ = message != nullptr ? message : "";
    return status;
  };
  reason_.clear();
  note_running_kernel(kernel_.name);
  const int status = run(call);
  if (status == OPVET_OK) return;
  memory.finish();  // a fault on the GPU is the deeper cause, and needs a restart
  const bool skipped = status == OPVET_UNSUPPORTED;
  if (reason_.empty()) reason_ = skipped ? "it does not support this case" : fmt::format("it returned {}", status);
  throw DeviceFailure(skipped ? Fault::unsupported : Fault::exception, fmt::format("{}: {}", kernel_.name, reason_));
}

int Frame::run(OpvetCall& call) {
  try {
    return kernel_.run(&call);
  } catch (const std::exception& error) {
    reason_ = fmt::format("it threw an exception: {}", error.what());
  } catch (...) {
    reason_ = "it threw an exception";
  }
  return OPVET_ERROR;
}

}  // namespace opvet

#include "tensor/tensor.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "base/process_limits.hpp"
#include "base/thread_pool.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

constexpr Index kRunEntries = 2048;
constexpr Index kEntriesOfBlock = 1 << 20;  // one thread's share at a time

std::shared_ptr<std::byte> owning(void* start, std::size_t count) {
  if (start == nullptr) throw std::bad_alloc();
  prefer_huge_pages(start, count);
  return {static_cast<std::byte*>(start), std::free};
}

// Large blocks come straight from the system, which clears each page when it is first touched.
std::shared_ptr<std::byte> zeroed_bytes(std::size_t count) {
  return owning(std::calloc(std::max<std::size_t>(count, 1), 1), count);
}

Tensor unwritten(const TensorType& type) {
  const std::size_t count = count_of(type.shape) * size_of(type.dtype);
  return {type, owning(std::malloc(std::max<std::size_t>(count, 1)), count)};
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape) : Tensor({dtype, std::move(shape)}, nullptr) {
  storage_ = zeroed_bytes(byte_count_);
}

Tensor::Tensor(TensorType type, std::shared_ptr<std::byte> entries)
    : type_(std::move(type)),
      count_(count_of(type_.shape)),
      byte_count_(count_ * size_of(type_.dtype)),
      storage_(std::move(entries)) {}

Tensor Tensor::from_values(DType dtype, Shape shape, std::span<const double> values) {
  Tensor tensor(dtype, std::move(shape));
  if (tensor.count() != std::ssize(values)) throw std::logic_error("the values do not fill the shape");
  narrow(values, dtype, tensor.bytes().data());
  return tensor;
}

Tensor Tensor::filled(DType dtype, Shape shape, double value) {
  const std::vector<double> values(count_of(shape), value);
  return from_values(dtype, std::move(shape), values);
}

std::vector<double> Tensor::values() const {
  std::vector<double> values(count_);
  widen(dtype(), bytes().data(), values);
  return values;
}

void Tensor::read(Index first, std::span<double> values) const {
  widen(dtype(), bytes().data() + first * size_of(dtype()), values);
}

bool Tensor::any_run(const std::function<bool(std::span<const double>, Index)>& holds) const {
  std::array<double, kRunEntries> buffer;
  for (Index first = 0; first < count_; first += kRunEntries) {
    const std::span run(buffer.data(), std::min(kRunEntries, count_ - first));
    read(first, run);
    if (holds(run, first)) return true;
  }
  return false;
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  Tensor result = unwritten({dtype, shape()});
  if (dtype == DType::float64) {
    read(0, result.entries<double>());
    return result.with_layout(layout_);
  }
  std::array<double, 1024> buffer{};
  for (Index start = 0; start < count_; start += std::ssize(buffer)) {
    const std::span chunk(buffer.data(), std::min(std::ssize(buffer), count_ - start));
    widen(type_.dtype, bytes().data() + start * size_of(type_.dtype), chunk);
    narrow(chunk, dtype, result.bytes().data() + start * size_of(dtype));
  }
  return result.with_layout(layout_);
}

Tensor Tensor::clone() const {
  Tensor copy = *this;
  copy.storage_ = zeroed_bytes(byte_count_);
  std::memcpy(copy.storage_.get(), storage_.get(), byte_count_);
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (count_of(shape) != count_) throw std::logic_error("a reshape changes the number of entries");
  Tensor view = shape == type_.shape ? *this : with_layout(Layout::contiguous);
  view.type_.shape = std::move(shape);
  return view;
}

Tensor Tensor::with_layout(Layout layout) const {
  Tensor view = *this;
  view.layout_ = layout;
  return view;
}

bool Tensor::same_bits(const Tensor& other) const {
  if (!*this || !other) return !*this && !other;
  return type_ == other.type_ &&
         (storage_ == other.storage_ || std::memcmp(storage_.get(), other.storage_.get(), byte_count_) == 0);
}

Tensor scaled(const Tensor& tensor, double factor) {
  if (!tensor || !is_float(tensor.dtype())) return tensor;
  Tensor result = unwritten(tensor.type());
  const auto scale_block = [&](std::size_t block) {
    std::array<double, kRunEntries> buffer;
    const Index start = static_cast<Index>(block) * kEntriesOfBlock;
    const Index end = std::min(start + kEntriesOfBlock, tensor.count());
    for (Index first = start; first < end; first += kRunEntries) {
      const std::span run(buffer.data(), std::min(kRunEntries, end - first));
      tensor.read(first, run);
      for (double& value : run) value *= factor;
      narrow(run, tensor.dtype(), result.bytes().data() + first * size_of(tensor.dtype()));
    }
  };
  const std::size_t blocks = (tensor.count() + kEntriesOfBlock - 1) / kEntriesOfBlock;
  parallel_for(blocks, blocks, scale_block);
  return result.with_layout(tensor.layout());
}

Tensor find_tensor(const NamedTensors& tensors, std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  return found == tensors.end() ? Tensor() : found->tensor;
}

}  // namespace opvet

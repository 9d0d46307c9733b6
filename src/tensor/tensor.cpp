#include "tensor/tensor.hpp"

#include <algorithm>
#include <stdexcept>

#include "tensor/convert.hpp"

namespace opvet {

Tensor::Tensor(DType dtype, Shape shape)
    : type_{dtype, std::move(shape)},
      count_(count_of(type_.shape)),
      storage_(std::make_shared<std::vector<std::byte>>(count_ * size_of(dtype))) {}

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

Tensor Tensor::cast(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  Tensor result(dtype, shape());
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
  copy.storage_ = std::make_shared<std::vector<std::byte>>(*storage_);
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
  return type_ == other.type_ && *storage_ == *other.storage_;
}

Tensor find_tensor(const NamedTensors& tensors, std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  return found == tensors.end() ? Tensor() : found->tensor;
}

}  // namespace opvet

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensor/dtype.hpp"
#include "tensor/layout.hpp"
#include "tensor/shape.hpp"

namespace opvet {

struct TensorType {
  DType dtype = DType::float32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

// Values on the host, always packed in row-major order. Copies share their entries, so write only to a new tensor.
// A default-constructed tensor is absent.
class Tensor {
 public:
  Tensor() = default;
  Tensor(DType dtype, Shape shape);  // of zeros
  static Tensor from_values(DType dtype, Shape shape, std::span<const double> values);
  static Tensor filled(DType dtype, Shape shape, double value);

  explicit operator bool() const { return storage_ != nullptr; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  Index count() const { return count_; }
  // The layout in which a device hands this tensor to a kernel. Under `broadcast`, the first axis repeats its values.
  Layout layout() const { return layout_; }

  std::span<std::byte> bytes() { return *storage_; }
  std::span<const std::byte> bytes() const { return *storage_; }
  template <class Entry>
  std::span<Entry> entries() {
    return {reinterpret_cast<Entry*>(storage_->data()), static_cast<std::size_t>(count_)};
  }
  template <class Entry>
  std::span<const Entry> entries() const {
    return {reinterpret_cast<const Entry*>(storage_->data()), static_cast<std::size_t>(count_)};
  }
  std::vector<double> values() const;

  Tensor cast(DType dtype) const;  // shares the entries where the dtype is the same
  Tensor clone() const;
  Tensor reshaped(Shape shape) const;
  Tensor with_layout(Layout layout) const;
  bool same_bits(const Tensor& other) const;

 private:
  TensorType type_;
  Index count_ = 0;
  Layout layout_ = Layout::contiguous;
  std::shared_ptr<std::vector<std::byte>> storage_;
};

using Tensors = std::vector<Tensor>;

struct NamedTensor {
  std::string name;
  Tensor tensor;
  bool may_be_half_bits = false;  // from a file: 16-bit integers that would make sense as a half type's bits
};

using NamedTensors = std::vector<NamedTensor>;

// An absent tensor where no name matches.
Tensor find_tensor(const NamedTensors& tensors, std::string_view name);

}  // namespace opvet

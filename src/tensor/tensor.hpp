#pragma once

#include <functional>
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
  // Takes over memory that holds the entries.
  Tensor(TensorType type, std::shared_ptr<std::byte> entries);
  static Tensor from_values(DType dtype, Shape shape, std::span<const double> values);
  static Tensor filled(DType dtype, Shape shape, double value);

  explicit operator bool() const { return storage_ != nullptr; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  Index count() const { return count_; }
  // The layout in which a device hands this tensor to a kernel. Under `broadcast`, the first axis repeats its values.
  Layout layout() const { return layout_; }

  std::span<std::byte> bytes() { return {storage_.get(), byte_count_}; }
  std::span<const std::byte> bytes() const { return {storage_.get(), byte_count_}; }
  template <class Entry>
  std::span<Entry> entries() {
    return {reinterpret_cast<Entry*>(storage_.get()), static_cast<std::size_t>(count_)};
  }
  template <class Entry>
  std::span<const Entry> entries() const {
    return {reinterpret_cast<const Entry*>(storage_.get()), static_cast<std::size_t>(count_)};
  }
  std::vector<double> values() const;
  // Widens the entries from `first` on into `values`.
  void read(Index first, std::span<double> values) const;
  // Whether this holds for one of the runs of a few thousand values, which needs no float64 copy of them all.
  bool any_run(const std::function<bool(std::span<const double> values, Index first)>& holds) const;

  Tensor cast(DType dtype) const;  // shares the entries where the dtype is the same
  Tensor clone() const;
  Tensor reshaped(Shape shape) const;
  Tensor with_layout(Layout layout) const;
  bool same_bits(const Tensor& other) const;

 private:
  TensorType type_;
  Index count_ = 0;
  Layout layout_ = Layout::contiguous;
  std::size_t byte_count_ = 0;
  std::shared_ptr<std::byte> storage_;
};

using Tensors = std::vector<Tensor>;

struct NamedTensor {
  std::string name;
  Tensor tensor;
  bool may_be_half_bits = false;  // from a file: 16-bit integers that would make sense as a half type's bits
};

using NamedTensors = std::vector<NamedTensor>;

// Each entry of a float tensor times a factor, rounded once. Any other tensor stays as it is.
Tensor scaled(const Tensor& tensor, double factor);

// An absent tensor where no name matches.
Tensor find_tensor(const NamedTensors& tensors, std::string_view name);

}  // namespace opvet

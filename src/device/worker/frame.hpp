#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "device/worker/memory.hpp"
#include "graph/attrs.hpp"
#include "tensor/tensor.hpp"

// Our values in the terms of the C header.
namespace opvet {

// Leaves the name where opvet finds it after a crash.
void note_running_kernel(std::string_view name);
std::string_view running_kernel();

DLDataType to_dlpack(DType dtype);
std::optional<DType> from_dlpack(DLDataType dtype);

// A DLTensor with the shape and strides that it points to. Moving it leaves those in place.
class View {
 public:
  View() = default;
  View(const TensorType& type, Shape strides, DLDevice device, std::byte* data = nullptr);
  View(View&&) = default;
  View& operator=(View&&) = default;

  DLTensor* get() { return &tensor_; }
  const DLTensor* get() const { return &tensor_; }

 private:
  Shape shape_;
  Shape strides_;
  DLTensor tensor_{};
};

// The entries of `tensor` at their places in a buffer of `placement.extent` entries. Gaps are left as they are.
void scatter(const Tensor& tensor, const Placement& placement, std::byte* buffer);

// One node's call of a kernel, which can be made many times. It points into `attrs`.
class Frame {
 public:
  Frame(const OpvetKernel& kernel, const Attrs& attrs);
  Frame(Frame&&) = default;

  // Throws DeviceFailure where the kernel reports a failure or throws.
  void call(Memory& memory);

  std::vector<const DLTensor*> inputs;
  std::vector<DLTensor*> outputs;
  std::function<DLTensor*(std::size_t index, DLDataType dtype, int rank, const std::int64_t* shape)> allocate;

 private:
  int run(OpvetCall& call);

  const OpvetKernel& kernel_;
  std::vector<OpvetAttr> attrs_;
  std::vector<const OpvetAttr*> attr_pointers_;
  std::string reason_;
};

}  // namespace opvet

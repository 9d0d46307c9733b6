#pragma once

#include <map>
#include <string>
#include <vector>

#include "device/address.hpp"
#include "device/wire/protocol.hpp"

namespace opvet {

// A kernel of this name answers for any op of the user's own, as an ONNX model does.
inline constexpr const char* kAnyOwnOp = "*";

// The kernels that a device has, and so which graphs it can run.
class KernelSet {
 public:
  KernelSet() = default;
  // Throws InputError for a dtype that is none.
  KernelSet(const DeviceAddress& address, const Greeting& greeting);

  std::map<std::string, std::vector<DType>> ops() const;

  // The graph as this device's workers take it, encoded. Throws Fault::unsupported.
  std::string prepare(const Graph& graph) const;

 private:
  bool needs_lowering(const Graph& graph) const;
  bool needs_jvp_kernels(const Graph& graph) const;
  bool has_kernel_for_an_op(const Graph& graph, const char* suffix) const;
  void require_kernel(const Graph& graph, const Node& node) const;

  DeviceAddress address_;
  bool has_autograd_ = false;
  std::map<std::string, std::vector<DType>, std::less<>> kernels_;
};

}  // namespace opvet

#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "tensor/dtype.hpp"

namespace opvet {

class WorkerHost;

// The Python worker knows these by their values.
enum class DeviceKind : std::uint8_t {
  cpu = 0,
  reference = 1,
  cuda = 2,
  plugin = 3,
  python = 4,
  framework = 5,
  recording = 6
};

// What `--device [NAME=]D` says.
struct DeviceAddress {
  DeviceKind kind = DeviceKind::cpu;
  std::string name;            // in reports and specs
  std::string target;          // D
  std::string argument;        // as typed, for rerun commands
  std::string loader;          // JSON by which the Python package makes the kernels, in place of importing `target`
  WorkerHost* host = nullptr;  // where opvet does not start the workers itself
  bool is_baseline = false;

  bool is_built_in() const { return kind <= DeviceKind::cuda; }
};

// Throws InputError.
DeviceAddress parse_device_address(const std::string& argument);

// The devices that need no file: "cpu", "reference", "cuda", "torch", ...
std::vector<std::string> named_devices();

// "softmax" for that kernel, for "softmax_grad" and for "softmax_jvp".
inline std::string op_of_kernel(const std::string& kernel) {
  return kernel.ends_with("_grad") || kernel.ends_with("_jvp") ? kernel.substr(0, kernel.rfind('_')) : kernel;
}

// What a worker says of itself when it starts.
struct DeviceInfo {
  std::string description;  // libraries and versions, the BLAS kernel, the GPU
  // The ops that it has a kernel for, the user's own included, each with its float dtypes.
  std::map<std::string, std::vector<DType>> ops;
  // Every kernel, OP_grad too, with the module that a kernel file has imported it from; empty for its own.
  std::map<std::string, std::string> kernels;
  std::vector<std::string> files;  // that hold the device's code or results
  std::string contract;            // as JSON; empty for none
  std::string architecture;        // of its GPU, as "sm_90" or "gfx942"; empty without one
  bool has_autograd = false;
};

class UnavailableDevice : public InputError {
 public:
  UnavailableDevice(const std::string& target, const std::string& reason)
      : InputError("device " + target + " is not available: " + reason), reason(reason) {}

  std::string reason;
};

}  // namespace opvet

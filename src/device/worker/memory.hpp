#pragma once

#include <opvet/plugin.h>

#include <memory>
#include <span>
#include <string>

namespace opvet {

inline constexpr std::size_t kBlockAlignment = 64;
inline constexpr std::size_t kFenceBytes = 16 << 20;

// Uninitialised, aligned and never null. It must not outlive its Memory.
using Block = std::shared_ptr<std::byte>;

// Where a plugin's tensors live. Calls throw DeviceFailure: Fault::crash where the memory is of no further use.
class Memory {
 public:
  virtual ~Memory() = default;

  virtual Block allocate(std::size_t bytes) = 0;
  virtual void upload(std::span<const std::byte> from, std::byte* to) = 0;
  virtual void download(const std::byte* from, std::span<std::byte> to) = 0;
  // Waits for all launched kernels.
  virtual void finish() {}

  virtual DLDevice device() const = 0;
  virtual void* stream() const { return nullptr; }
  virtual std::string description() const { return {}; }
  virtual std::string architecture() const { return {}; }

  bool is_host() const { return device().device_type == kDLCPU; }
};

std::unique_ptr<Memory> host_memory();
// Host memory in whole pages. Touching the kFenceBytes on either side of a block is a SIGSEGV.
std::unique_ptr<Memory> fenced_host_memory();
// Through the driver's API, loaded at run time. Throws InputError where there is no driver or no such GPU.
std::unique_ptr<Memory> cuda_memory(int ordinal);

}  // namespace opvet

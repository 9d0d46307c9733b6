#include <algorithm>
#include <new>

#include "device/worker/memory.hpp"

namespace opvet {
namespace {

class HostMemory : public Memory {
 public:
  Block allocate(std::size_t bytes) override {
    // Aligning by hand is several times faster than the aligned allocator, which keeps no cache.
    std::size_t space = bytes + kBlockAlignment;
    const auto owner = std::make_shared_for_overwrite<std::byte[]>(space);
    void* start = owner.get();
    return {owner, static_cast<std::byte*>(std::align(kBlockAlignment, bytes, start, space))};
  }
  void upload(std::span<const std::byte> from, std::byte* to) override { std::ranges::copy(from, to); }
  void download(const std::byte* from, std::span<std::byte> to) override { std::copy_n(from, to.size(), to.begin()); }
  DLDevice device() const override { return {kDLCPU, 0}; }
};

}  // namespace

std::unique_ptr<Memory> host_memory() { return std::make_unique<HostMemory>(); }

}  // namespace opvet

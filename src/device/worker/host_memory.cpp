#include <sys/mman.h>

#include <algorithm>
#include <list>
#include <new>

#include "base/process_limits.hpp"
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
    prefer_huge_pages(start, bytes);
    return {owner, static_cast<std::byte*>(std::align(kBlockAlignment, bytes, start, space))};
  }
  // Not ranges::copy, which GCC 12 makes a loop over single bytes.
  void upload(std::span<const std::byte> from, std::byte* to) override { std::copy_n(from.data(), from.size(), to); }
  void download(const std::byte* from, std::span<std::byte> to) override { std::copy_n(from, to.size(), to.begin()); }
  DLDevice device() const override { return {kDLCPU, 0}; }
};

// Pages between two fences, which take addresses but no memory.
class FencedPages {
 public:
  explicit FencedPages(std::size_t bytes)
      : bytes_(bytes), mapping_(mmap(nullptr, extent(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    if (mprotect(start(), bytes, PROT_READ | PROT_WRITE) != 0) {
      munmap(mapping_, extent());
      throw std::bad_alloc();
    }
    prefer_huge_pages(start(), bytes);
  }
  FencedPages(const FencedPages&) = delete;
  FencedPages& operator=(const FencedPages&) = delete;
  ~FencedPages() { munmap(mapping_, extent()); }

  std::size_t bytes() const { return bytes_; }
  std::byte* start() const { return static_cast<std::byte*>(mapping_) + kFenceBytes; }

 private:
  std::size_t extent() const { return bytes_ + 2 * kFenceBytes; }

  std::size_t bytes_;
  void* mapping_;
};

// Finite differences ask for the same sizes many times over, so the latest blocks are kept.
class FencedMemory : public HostMemory {
 public:
  Block allocate(std::size_t bytes) override {
    constexpr std::size_t kMostSpares = 16;
    constexpr std::size_t kLargestSpare = 16 << 20;
    auto pages = std::ranges::find(spare_, bytes, &FencedPages::bytes);
    if (pages == spare_.end()) pages = spare_.emplace(spare_.end(), bytes);
    used_.splice(used_.begin(), spare_, pages);
    return {pages->start(), [this, pages](std::byte* /*start*/) {
              spare_.splice(spare_.begin(), used_, pages);
              if (pages->bytes() > kLargestSpare) spare_.pop_front();
              if (spare_.size() > kMostSpares) spare_.pop_back();
            }};
  }

 private:
  std::list<FencedPages> used_;
  std::list<FencedPages> spare_;  // the most recently used first
};

}  // namespace

std::unique_ptr<Memory> host_memory() { return std::make_unique<HostMemory>(); }

std::unique_ptr<Memory> fenced_host_memory() { return std::make_unique<FencedMemory>(); }

}  // namespace opvet

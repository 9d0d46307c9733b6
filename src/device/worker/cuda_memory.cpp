#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "device/device.hpp"
#include "device/worker/memory.hpp"

namespace opvet {
namespace {

constexpr int kOutOfMemory = 2;       // CUDA_ERROR_OUT_OF_MEMORY
constexpr int kMajorCapability = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kMinorCapability = 76;
constexpr std::size_t kMostCachedBytes = 2ULL << 30;  // beyond this, freed blocks go back to the driver

// The part of cuda.h that opvet uses. Handles are pointers, and a CUdeviceptr is as wide as one.
struct Driver {
  Driver() {
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == nullptr) throw InputError(fmt::format("no NVIDIA driver is installed ({})", dlerror()));
    bind(error_name, "cuGetErrorName");
    bind(error_string, "cuGetErrorString");
    bind(init, "cuInit");
    bind(device_count, "cuDeviceGetCount");
    bind(device, "cuDeviceGet");
    bind(device_name, "cuDeviceGetName");
    bind(attribute, "cuDeviceGetAttribute");
    bind(retain_context, "cuDevicePrimaryCtxRetain");
    bind(set_context, "cuCtxSetCurrent");
    bind(finish, "cuCtxSynchronize");
    bind(create_stream, "cuStreamCreate");
    bind(allocate, "cuMemAlloc_v2");
    bind(free, "cuMemFree_v2");
    bind(upload, "cuMemcpyHtoDAsync_v2");
    bind(download, "cuMemcpyDtoHAsync_v2");
  }

  template <class Function>
  void bind(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr) throw InputError(fmt::format("the NVIDIA driver lacks {}", name));
  }

  std::string explain(int error) const {
    const char* name = nullptr;
    const char* text = nullptr;
    if (error_name(error, &name) != 0 || error_string(error, &text) != 0) return fmt::format("CUDA error {}", error);
    return fmt::format("{} ({})", name, text);
  }

  void* library;
  int (*error_name)(int error, const char** name);
  int (*error_string)(int error, const char** text);
  int (*init)(unsigned flags);
  int (*device_count)(int* count);
  int (*device)(int* device, int ordinal);
  int (*device_name)(char* name, int length, int device);
  int (*attribute)(int* value, int attribute, int device);
  int (*retain_context)(void** context, int device);
  int (*set_context)(void* context);
  int (*finish)();
  int (*create_stream)(void** stream, unsigned flags);
  int (*allocate)(std::byte** block, std::size_t bytes);
  int (*free)(std::byte* block);
  int (*upload)(std::byte* to, const void* from, std::size_t bytes, void* stream);
  int (*download)(void* to, const std::byte* from, std::size_t bytes, void* stream);
};

// Rounded up by at most an eighth, so that blocks of nearby sizes can be used again.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 512);
  return (bytes / step + 1) * step;
}

// The primary context is the one that the runtime API uses in a plugin. All work is ordered on one stream, so a freed
// block can be handed out again at once.
class CudaMemory : public Memory {
 public:
  explicit CudaMemory(int ordinal) : ordinal_(ordinal) {
    const auto require = [this](int error) {
      if (error != 0) throw InputError("the NVIDIA driver cannot start: " + driver_.explain(error));
    };
    int count = 0;
    require(driver_.init(0));
    require(driver_.device_count(&count));
    if (ordinal >= count) throw InputError(fmt::format("there is no GPU {}: the driver sees {}", ordinal, count));
    int device = 0;
    void* context = nullptr;
    require(driver_.device(&device, ordinal));
    require(driver_.device_name(name_.data(), static_cast<int>(name_.size()) - 1, device));
    require(driver_.attribute(&major_, kMajorCapability, device));
    require(driver_.attribute(&minor_, kMinorCapability, device));
    require(driver_.retain_context(&context, device));
    require(driver_.set_context(context));
    require(driver_.create_stream(&stream_, 0));
  }

  Block allocate(std::size_t bytes) override {
    const std::size_t size = size_class(bytes);
    std::byte* block = nullptr;
    if (const auto found = cache_.find(size); found != cache_.end()) {
      block = found->second;
      cached_bytes_ -= size;
      cache_.erase(found);
    } else {
      block = allocate_anew(size);
    }
    return {block, [this, size](std::byte* freed) {
              cache_.emplace(size, freed);
              cached_bytes_ += size;
            }};
  }

  // It waits, since the caller may free its memory at once, and the driver need not have staged it.
  void upload(std::span<const std::byte> from, std::byte* to) override {
    if (!from.empty()) check(driver_.upload(to, from.data(), from.size(), stream_));
    finish();
  }

  void download(const std::byte* from, std::span<std::byte> to) override {
    if (!to.empty()) check(driver_.download(to.data(), from, to.size(), stream_));
    finish();
  }

  // The whole context, since a user's kernel may have launched on another stream.
  void finish() override { check(driver_.finish()); }

  DLDevice device() const override { return {kDLCUDA, ordinal_}; }
  void* stream() const override { return stream_; }
  std::string description() const override { return name_.data(); }
  std::string architecture() const override { return fmt::format("sm_{}{}", major_, minor_); }

 private:
  void check(int error) const {
    if (error != 0) throw DeviceFailure(Fault::crash, driver_.explain(error));
  }

  std::byte* allocate_anew(std::size_t size) {
    if (cached_bytes_ > kMostCachedBytes) empty_cache();
    std::byte* block = nullptr;
    int error = driver_.allocate(&block, size);
    if (error == kOutOfMemory) {
      empty_cache();
      error = driver_.allocate(&block, size);
    }
    if (error == kOutOfMemory) throw DeviceFailure(Fault::exception, fmt::format("the GPU has no {} bytes free", size));
    check(error);
    return block;
  }

  void empty_cache() {
    finish();
    for (const auto& [size, block] : std::exchange(cache_, {})) check(driver_.free(block));
    cached_bytes_ = 0;
  }

  Driver driver_;
  int ordinal_;
  int major_ = 0;
  int minor_ = 0;
  std::array<char, 256> name_{};
  void* stream_ = nullptr;
  std::multimap<std::size_t, std::byte*> cache_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Memory> cuda_memory(int ordinal) { return std::make_unique<CudaMemory>(ordinal); }

}  // namespace opvet

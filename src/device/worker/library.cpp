#include "device/worker/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace opvet {
namespace {

// The header's rule: fields beyond a struct's own size are zero.
template <class Struct>
Struct zero_extended(const void* source, std::size_t size) {
  Struct copy{};
  std::memcpy(&copy, source, std::min(size, sizeof copy));
  return copy;
}

OpvetPlugin checked_plugin(const OpvetPlugin* source) {
  if (source == nullptr) throw InputError("opvet_plugin() returned null");
  const auto plugin = zero_extended<OpvetPlugin>(source, source->size);
  if (plugin.version > OPVET_PLUGIN_VERSION) {
    throw InputError(fmt::format("it was built with version {} of opvet/plugin.h, which is newer than this opvet's, {}",
                                 plugin.version, OPVET_PLUGIN_VERSION));
  }
  if (source->size < offsetof(OpvetPlugin, open)) {
    throw InputError(fmt::format("its size is {}; set it to sizeof(OpvetPlugin)", source->size));
  }
  return plugin;
}

std::unique_ptr<Memory> memory_for(const OpvetPlugin& plugin, int ordinal, std::unique_ptr<Memory> on_host) {
  int memory = 0;  // read as an integer, since it may be outside the enumeration
  std::memcpy(&memory, &plugin.memory, sizeof memory);
  if (memory == OPVET_MEMORY_HOST) return on_host;
  if (memory == OPVET_MEMORY_CUDA) return cuda_memory(ordinal);
  throw InputError(fmt::format("its memory is {}, not OPVET_MEMORY_HOST or OPVET_MEMORY_CUDA", memory));
}

}  // namespace

const OpvetPlugin* load_plugin(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) throw InputError("there is no such file");
  void* library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw InputError(dlerror());
  auto* entry = reinterpret_cast<decltype(&opvet_plugin)>(dlsym(library, "opvet_plugin"));
  if (entry == nullptr) {
    throw InputError("it exports no symbol opvet_plugin; define that function after including <opvet/plugin.h>");
  }
  return entry();
}

Library::Library(const OpvetPlugin* source, int ordinal, std::unique_ptr<Memory> on_host) {
  OpvetPlugin plugin = checked_plugin(source);
  memory_ = memory_for(plugin, ordinal, std::move(on_host));
  if (plugin.open != nullptr) {
    if (const char* reason = plugin.open(ordinal)) throw InputError(reason);
    plugin = checked_plugin(source);  // `open` may have completed it
  }
  description_ = plugin.description != nullptr ? plugin.description : "C plugin";
  if (const std::string gpu = memory_->description(); description_.find(gpu) == std::string::npos) {
    description_ += " on " + gpu;
  }
  if (plugin.contract != nullptr) contract_ = plugin.contract;
  add_kernels(plugin);
}

void Library::add_kernels(const OpvetPlugin& plugin) {
  if (plugin.kernels == nullptr || plugin.kernel_count == 0) throw InputError("it lists no kernels");
  const std::size_t stride = plugin.kernels->size;
  if (stride < offsetof(OpvetKernel, dtypes)) {
    throw InputError(fmt::format("the size of its first kernel is {}; set it to sizeof(OpvetKernel)", stride));
  }
  for (std::size_t i = 0; i < plugin.kernel_count; ++i) {
    const auto kernel = zero_extended<OpvetKernel>(reinterpret_cast<const char*>(plugin.kernels) + i * stride, stride);
    if (kernel.name == nullptr) throw InputError(fmt::format("its kernel {} has no name", i));
    if (kernel.run == nullptr) throw InputError(fmt::format("its kernel {} has no function to run", kernel.name));
    if (!kernels_.emplace(kernel.name, kernel).second) {
      throw InputError(fmt::format("it lists the kernel {} twice; one kernel serves all dtypes of an op", kernel.name));
    }
  }
}

Greeting Library::greeting() const {
  Greeting greeting{.description = description_, .contract = contract_, .architecture = memory_->architecture()};
  for (const auto& [name, kernel] : kernels_) {
    std::vector<std::string>& dtypes = greeting.kernels.emplace_back(KernelOffer{name}).dtypes.emplace();
    const std::uint32_t offered = kernel.dtypes == 0 ? ~0U : kernel.dtypes;
    for (const DTypeTraits& traits : kDTypes) {
      if ((offered & traits.plugin_bit) != 0) dtypes.emplace_back(name_of(traits.dtype));
    }
  }
  return greeting;
}

const OpvetKernel& Library::kernel(const std::string& name) const {
  const auto found = kernels_.find(name);
  if (found == kernels_.end()) throw DeviceFailure(Fault::unsupported, "there is no kernel " + name);
  return found->second;
}

}  // namespace opvet

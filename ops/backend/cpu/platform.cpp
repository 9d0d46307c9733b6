#include <cblas.h>
#include <lapacke.h>

#include <new>
#include <string>

#include "backend/cpu_plugin.hpp"
#include "backend/kernel.hpp"

namespace opvet::kernels {
namespace {

constexpr std::align_val_t kCacheLine{64};

// The kernel name matters: an OpenBLAS that does not know the processor picks slow ones.
std::string describe_cpu() {
  const std::string config = openblas_get_config();
  const std::string name_and_version = config.substr(0, config.find(' ', config.find(' ') + 1));
  int major = 0;
  int minor = 0;
  int patch = 0;
  LAPACKE_ilaver(&major, &minor, &patch);
  return name_and_version + " (" + openblas_get_corename() + " kernels), LAPACK " + std::to_string(major) + "." +
         std::to_string(minor) + "." + std::to_string(patch);
}

const char* open_cpu(int /*ordinal*/) {
  openblas_set_num_threads(1);  // workers fill the cores, and results change with the thread count
  return nullptr;
}

}  // namespace

void use_stream(void* /*stream*/) {}

void* allocate(std::size_t bytes) { return ::operator new(bytes, kCacheLine); }

void release(void* memory) noexcept { ::operator delete(memory, kCacheLine); }

void copy_to_device(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }

void copy_to_host(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }

}  // namespace opvet::kernels

const OpvetPlugin* opvet::cpu_plugin() {
  static const std::string description = kernels::describe_cpu();
  static const OpvetPlugin plugin = kernels::make_plugin(description.c_str(), OPVET_MEMORY_HOST, kernels::open_cpu);
  return &plugin;
}

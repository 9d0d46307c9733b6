#include "device/pool/launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "device/installation.hpp"

namespace opvet {
namespace {

// Workers run side by side, and a library's results change with its thread count. Users' kernels may ask for more.
std::vector<std::string> environment_with_one_thread(bool forced) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  const auto sets = [](const std::string& prefix) {
    return [prefix](const std::string& entry) { return entry.starts_with(prefix); };
  };
  // The BLAS libraries follow OMP_NUM_THREADS unless their own variables are set.
  if (forced) {
    std::erase_if(environment, sets("OMP_NUM_THREADS="));
    std::erase_if(environment, sets("OPENBLAS_NUM_THREADS="));
    environment.emplace_back("OPENBLAS_NUM_THREADS=1");
  }
  if (std::ranges::none_of(environment, sets("OMP_NUM_THREADS="))) environment.emplace_back("OMP_NUM_THREADS=1");
  return environment;
}

}  // namespace

Launch launch_for(DeviceKind kind) {
  Launch launch{
      .command = {library_directory() / (kind == DeviceKind::plugin ? "opvet-plugin-worker" : "opvet-worker")},
      .environment = environment_with_one_thread(kind <= DeviceKind::cuda)};
  if (runs_in_python(kind)) {
    // A framework's large tensors then get huge pages, without which their page faults take longer than most ops.
    if (std::getenv("GLIBC_TUNABLES") == nullptr)
      launch.environment.emplace_back("GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
    // -B leaves no __pycache__ beside the user's files; -u keeps what a kernel printed before it crashed.
    launch.command = {python_program(), "-B", "-u", data_directory() / "python" / "opvet_worker.py"};
  }
  return launch;
}

}  // namespace opvet

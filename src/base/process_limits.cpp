#include "base/process_limits.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <memory>
#include <optional>

#include "base/thread_pool.hpp"

namespace opvet {
namespace {

// The rest is for the workers and the system.
constexpr double kShareOfMemory = 0.8;
// The cap also counts each thread's stack, of which little is ever touched.
constexpr double kStackBytes = 8 << 20;

std::optional<rlimit> users_memory_limit;

void cap_memory() {
#ifdef __SANITIZE_ADDRESS__
  return;  // the sanitizer's own terabytes of addresses would count
#endif
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  users_memory_limit = limit;
  limit.rlim_cur =
      std::min(limit.rlim_cur, static_cast<rlim_t>(kShareOfMemory * memory_bytes() + kStackBytes * thread_limit()));
  setrlimit(RLIMIT_DATA, &limit);
}

}  // namespace

double memory_bytes() {
  struct sysinfo machine {};
  sysinfo(&machine);
  double bytes = static_cast<double>(machine.totalram + machine.totalswap) * machine.mem_unit;
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

void prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  constexpr std::size_t kLeastBytes = 8 * kHugePage;  // smaller blocks are reused from the heap
  if (bytes >= kLeastBytes && std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

void adjust_process_limits() {
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  cap_memory();
}

void lift_memory_cap(pid_t worker) {
  if (users_memory_limit) prlimit(worker, RLIMIT_DATA, &*users_memory_limit, nullptr);
}

std::int64_t most_file_descriptors() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return static_cast<std::int64_t>(std::min<rlim_t>(files.rlim_cur, INT32_MAX));
}

}  // namespace opvet

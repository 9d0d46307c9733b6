#include "run/memory_shortage.hpp"

#include <fmt/format.h>

#include <mutex>

#include "graph/op.hpp"

namespace opvet {
namespace {

// For each entry of a case's inputs and outputs, as measured on a softmax with its gradient. The oracle of a float64
// case takes twice that.
constexpr double kBytesPerEntry = 200;

template <class Lock>
bool completes(std::shared_mutex& running, const std::function<void()>& work) {
  const Lock lock(running);
  try {
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace

bool MemoryShortage::fits(const std::function<void()>& work) {
  return completes<std::shared_lock<std::shared_mutex>>(running_, work) ||
         completes<std::unique_lock<std::shared_mutex>>(running_, work);
}

CheckResult MemoryShortage::verdict_on(const Case& spec) {
  const double bytes = kBytesPerEntry * entries_of(spec.graph_with_rules()) * (spec.dtype == DType::float64 ? 2 : 1);
  return {.check = "memory",
          .status = Status::error,
          .message = fmt::format(
              "opvet ran out of memory, which is no fault of the kernel: judging this case needs about {:.2g} GiB",
              bytes / (1 << 30))};
}

}  // namespace opvet

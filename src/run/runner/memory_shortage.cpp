#include "run/runner/memory_shortage.hpp"

#include <fmt/format.h>

#include <mutex>

#include "base/process_limits.hpp"
#include "check/tiles/large_case.hpp"
#include "graph/op.hpp"
#include "run/data/expectation.hpp"

namespace opvet {
namespace {

// For each entry of a case's inputs and outputs, as measured on a softmax with its gradient. The oracle of a float64
// case takes twice that.
constexpr double kBytesPerEntry = 200;
// In tiles, only the tensors count. opvet and its worker both hold them, and with a gradient their cotangents too.
constexpr double kCopiesOfTensors = 2;

// Inputs, and the results whose shapes are known.
double least_bytes_of(const Case& spec) {
  double bytes = 0;
  for (const ValueIds* values : {&spec.graph.inputs, &spec.graph.results}) {
    for (const ValueId value : *values) {
      const std::optional<TensorType>& type = spec.graph.values[value].type;
      if (type) bytes += static_cast<double>(count_of(type->shape)) * static_cast<double>(size_of(type->dtype));
    }
  }
  return kCopiesOfTensors * bytes * (spec.checks.grad ? 2 : 1);
}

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

bool MemoryShortage::fits(const Case& spec, const std::function<void()>& work) {
  static const double available = memory_bytes();
  if (needs_device(spec) && least_bytes_of(spec) > available) return false;
  return completes<std::shared_lock<std::shared_mutex>>(running_, work) ||
         completes<std::unique_lock<std::shared_mutex>>(running_, work);
}

CheckResult MemoryShortage::verdict_on(const Case& spec) {
  const double whole = kBytesPerEntry * entries_of(spec.graph_with_rules()) * (spec.dtype == DType::float64 ? 2 : 1);
  const double bytes = suits_tiles(spec) || spec.is_user_op ? least_bytes_of(spec) : whole;
  return {.check = "memory",
          .status = Status::error,
          .message = fmt::format(
              "opvet ran out of memory, which is no fault of the kernel: judging this case needs about {:.4g} GiB{}",
              bytes / (1 << 30), bytes == whole ? "" : ", or more where it cannot be judged in tiles")};
}

}  // namespace opvet

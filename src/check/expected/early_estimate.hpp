#pragma once

#include <future>

#include "base/thread_pool.hpp"
#include "check/expected/case_estimate.hpp"

namespace opvet {

// An estimate on which a free thread works while the kernel runs. It is the same without such a thread.
class EarlyEstimate {
 public:
  // `computation` must outlive it.
  EarlyEstimate(Trial& trial, const Computation& computation) : trial_(trial), computation_(computation) {}

  // Does nothing where the estimate depends on the kernel's results, or is large.
  void start(const Tolerance& tolerance);
  // As estimate_of.
  std::unique_ptr<Estimate> take(const Tensors& actual, const Tensors& stored = {});

 private:
  Trial& trial_;
  const Computation& computation_;
  std::unique_ptr<Estimate> estimate_;
  std::shared_future<void> made_;
  HelperGroup helpers_;  // last, so that its task ends before the rest
};

}  // namespace opvet

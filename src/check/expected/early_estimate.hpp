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

// One estimate of the outputs for two trials, as those of a traced baseline and of its kernel.
class SharedEstimate {
 public:
  // As estimate_of. The second trial gets the first one's, unless the kernels' results have a say in it.
  std::shared_ptr<Estimate> of_outputs(Trial& trial, const Tensors& stored);

 private:
  Graph graph_;
  Tensors inputs_;
  std::shared_ptr<Estimate> estimate_;
};

}  // namespace opvet

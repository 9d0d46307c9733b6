#include "check/expected/early_estimate.hpp"

#include <utility>

#include "graph/decisions.hpp"

namespace opvet {
namespace {

// A larger estimate would be a long wait where the kernel refuses its call, and the call is short beside it.
constexpr double kMostWorkOfEarlyEstimate = 1e7;

}  // namespace

void EarlyEstimate::start(const Tolerance& tolerance) {
  // A built-in kernel ends before a thread has woken.
  if (trial_.setting.tested.is_built_in || !trial_.has_oracle() || !trial_.signs().empty()) return;
  const Graph& forward = *trial_.forward().oracle_graph();
  if (has_decisions(forward) || work_of(forward) > kMostWorkOfEarlyEstimate) return;
  const auto make = [this, setting = oracle_setting(trial_), needs_noise = !trial_.bound(tolerance)] {
    estimate_ = oracle_estimate(computation_, setting);
    if (needs_noise) estimate_->refine();
  };
  made_ = std::async(std::launch::deferred, make);
  helpers_.offer([made = made_] { made.wait(); });
}

std::unique_ptr<Estimate> EarlyEstimate::take(const Tensors& actual, const Tensors& stored) {
  if (!made_.valid()) return estimate_of(trial_, computation_, actual, stored);
  std::exchange(made_, {}).get();
  return std::move(estimate_);
}

}  // namespace opvet

#include "check/expected/early_estimate.hpp"

#include <algorithm>
#include <utility>

#include "graph/decisions.hpp"
#include "graph/sameness.hpp"

namespace opvet {
namespace {

// A larger estimate would be a long wait where the kernel refuses its call, and the call is short beside it.
constexpr double kMostWorkOfEarlyEstimate = 1e7;

bool is_small_and_free_of_kernel(Trial& trial) {
  if (!trial.has_oracle() || !trial.signs().empty()) return false;
  const Graph& forward = *trial.forward().oracle_graph();
  return !has_decisions(forward) && work_of(forward) <= kMostWorkOfEarlyEstimate;
}

}  // namespace

void EarlyEstimate::start(const Tolerance& tolerance) {
  // A built-in kernel ends before a thread has woken.
  if (trial_.setting.tested.is_built_in || !is_small_and_free_of_kernel(trial_)) return;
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

std::shared_ptr<Estimate> SharedEstimate::of_outputs(Trial& trial, const Tensors& stored) {
  const Computation& forward = trial.forward();
  const bool may_share = is_small_and_free_of_kernel(trial);
  std::shared_ptr<Estimate> earlier = std::exchange(estimate_, nullptr);
  if (earlier && may_share && is_same_function(graph_, *forward.oracle_graph()) &&
      std::ranges::equal(inputs_, forward.inputs, &Tensor::same_bits))
    return earlier;
  std::shared_ptr<Estimate> own = estimate_of(trial, forward, trial.outputs(), stored);
  if (!earlier && may_share) {
    graph_ = *forward.oracle_graph();
    inputs_ = forward.inputs;
    estimate_ = own;
  }
  return own;
}

}  // namespace opvet

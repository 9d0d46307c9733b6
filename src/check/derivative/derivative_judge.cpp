#include "check/derivative/derivative_judge.hpp"

#include "tensor/statistics.hpp"

namespace opvet {

void DerivativeJudge::compare(const SecondLook& second_look) const {
  Estimate& estimate = sources_.estimate();
  // Differences use the allowed error too. A comparison with the estimate takes as many samples as that needs, and
  // without one, all are taken.
  if (!bound_ && !sources_.uses_estimate()) estimate.complete();
  for (std::size_t i = 0; i < claimed_.size(); ++i) {
    ClaimedDerivative& one = claimed_[i];
    if (!one.actual) continue;
    const Comparer comparer{.estimate = estimate,
                            .result = i,
                            .dtype = one.dtype,
                            .bound = bound_,
                            .tests_trend = true,
                            .leniency = leniency_};
    for (const Expected& expected : sources_.of(i)) {
      Comparison comparison = comparer(one.actual, expected);
      if (!comparison.mismatches.empty()) comparison = second_look(comparer, expected, comparison);
      one.verdict.add(comparison.verdict);
      if (!comparison.allowed) continue;
      one.tolerance = comparison.allowed;
      one.expected = expected.values.reshaped(one.actual.shape());
    }
    if (one.tolerance) continue;
    one.tolerance = likely_allowance(estimate, i, one.actual, bound_);
    if (!bound_) add_share_of_rms(one.tolerance, leniency_.extra_rms, root_mean_square(one.actual));
  }
}

std::optional<Effort> DerivativeJudge::effort_of_differences(std::size_t result) const {
  if (sources_.defines_derivative(result)) return std::nullopt;
  return sources_.settles_derivative(result) ? Effort::confirm : Effort::resolve;
}

std::optional<Effort> DerivativeJudge::effort_of_differences() const {
  std::optional<Effort> most;
  for (std::size_t i = 0; i < claimed_.size(); ++i) most = std::max(most, effort_of_differences(i));
  return most;
}

}  // namespace opvet

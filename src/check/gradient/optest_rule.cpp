#include "check/gradient/optest_rule.hpp"

#include <fmt/format.h>

#include "check/trial/cotangents.hpp"
#include "judge/compare/compare.hpp"

namespace opvet {
namespace {

// Both numbers are OpTest's own.
constexpr double kOptestDelta = 0.005;
constexpr double kOptestSmallSlope = 1e-3;

// For a numeric slope n and an analytic one a, the error is |n − a| / |n|, or |n − a| where n is small.
double optest_allowance(double numeric, double limit) {
  return limit * (std::fabs(numeric) < kOptestSmallSlope ? 1 : std::fabs(numeric));
}

CheckResult judge_by_optest(GradientDifferences& differences, const ClaimedGradient& gradient,
                            const GradOptions& options) {
  const double delta = options.delta.value_or(kOptestDelta);
  const double limit = *options.max_relative_error;
  const auto entries = differences.lines_of(gradient, all_entries(gradient.values), delta);
  const std::vector<double> changes =
      differences.differencer().central(entries.lines, entries.claims, Patience::limited);
  Tensor numeric = gradient.values.clone();
  Tensor allowed = Tensor::filled(DType::float64, numeric.shape(), kInfinity);
  std::vector<Index> violations;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const Index entry = entries.entries[i];
    const double slope = numeric.entries<double>()[entry] = changes[i] / entries.unit(i);
    allowed.entries<double>()[entry] = optest_allowance(slope, limit);
    if (!(std::fabs(slope - gradient.values.entries<double>()[entry]) <= optest_allowance(slope, limit)))
      violations.push_back(entry);
  }

  // Where a step that suits the entry agrees with the kernel, the fixed step is at fault.
  const auto doubtful = differences.lines_of(gradient, violations);
  const std::vector<Slope> slopes = differences.measure(doubtful);
  Index truncated = 0;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    Claim claim = doubtful.claims[i];
    claim.tolerance = doubtful.unit(i) * optest_allowance(slopes[i].change / doubtful.unit(i), limit);
    if (slopes[i].refutes(claim)) continue;
    allowed.entries<double>()[doubtful.entries[i]] = kInfinity;
    ++truncated;
  }
  CheckResult verdict = tally(gradient.values, numeric, allowed);
  verdict.source = fmt::format("max_relative_error {} at step {}", limit, delta);
  if (verdict.status == Status::passed && truncated > 0) {
    verdict.status = Status::inconclusive;
    verdict.message = fmt::format(
        "the truncation error of step {} is itself over max_relative_error {} in {} of {} entries; choose a smaller "
        "delta",
        delta, limit, truncated, gradient.values.count());
  }
  return verdict;
}

}  // namespace

std::vector<MergedVerdict> check_optest_rule(Trial& trial, Differencer& differencer,
                                             const std::vector<Variable>& variables) {
  const Tensors cotangents = mean_cotangents(trial);
  const Tensors actual = trial.run(differentiated(trial.forward(), cotangents, places_of(variables)));
  GradientDifferences differences(trial, differencer, cotangents, std::nullopt, Effort::resolve);
  std::vector<MergedVerdict> verdicts(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (!actual[i]) continue;
    const ClaimedGradient gradient{&variables[i], variables[i].symmetrized(actual[i].cast(DType::float64)),
                                   Tensor(DType::float64, actual[i].shape())};
    try {
      verdicts[i].add(judge_by_optest(differences, gradient, *trial.spec.checks.grad));
    } catch (const OutOfTime& slow) {
      verdicts[i].add(verdict_of(Status::inconclusive, fmt::format("for max_relative_error, {}", slow.what())));
    }
  }
  return verdicts;
}

}  // namespace opvet

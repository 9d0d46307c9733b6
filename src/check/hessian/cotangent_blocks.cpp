#include "check/hessian/cotangent_blocks.hpp"

#include <algorithm>
#include <cmath>

#include "check/derivative/derivative_judge.hpp"

namespace opvet {
namespace {

Verdicts judge_row(const Derivatives& derivatives, const VariableDirection& direction,
                   const std::optional<Bound>& bound) {
  Trial& trial = derivatives.trial;
  const Computation computation = derivatives.by_weights(direction);
  const Tensors raw = trial.run(computation);
  const Places results = derivatives.weighted_results();
  std::vector<ClaimedDerivative> claimed;
  for (std::size_t i = 0; i < raw.size(); ++i) {
    const Tensor& result = trial.outputs()[results[i]];
    claimed.push_back({raw[i] ? raw[i].cast(DType::float64) : Tensor(DType::float64, result.shape()), result.dtype()});
  }
  const ValueReaders readers{[](const StoredCase& /*file*/) { return std::vector<Expected>(); },
                             [] { return std::vector<Expected>(); },
                             [&](const Tensors& /*from_file*/) { return estimate_of(trial, computation, raw); }};
  const ExpectedValues sources(trial, 2, readers);
  DerivativeJudge(claimed, sources, bound, trial.spec.rounding.leniency)
      .compare([&](const Comparer& comparer, const Expected& expected, const Comparison& /*first*/) {
        return comparer(claimed[comparer.result].actual, expected,
                        sources.estimate().marked(Mark::tie, comparer.result));
      });
  Verdicts verdicts;
  for (std::size_t i = 0; i < claimed.size(); ++i) {
    CheckResult verdict = claimed[i].verdict.result();
    verdict.tensor = derivatives.variables[direction.variable].name + "/d_" + trial.forward().result_name(results[i]);
    verdict.method = "probe";
    if (verdict.status <= Status::failed) verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

}  // namespace

Verdicts check_cotangent_blocks(const ProductPlan& plan, const std::optional<Bound>& bound) {
  Trial& trial = plan.derivatives.trial;
  // The slopes of a decomposition's vectors hang on their signs, and none is agreed where a result is not finite.
  if (!trial.setting.tested.has_autograd || !trial.has_oracle() || trial.has_baseline() || trial.freedom ||
      std::ranges::any_of(trial.outputs(), [](const Tensor& output) { return has_non_finite(output); }))
    return {};
  Verdicts verdicts;
  try {
    for (const ProductRows& row_set : plan.row_sets)
      std::ranges::move(judge_row(plan.derivatives, row_set.directions(0).back(), bound), std::back_inserter(verdicts));
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::unsupported) throw;
  }
  return verdicts;
}

}  // namespace opvet

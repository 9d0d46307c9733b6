#include "check/jvp/jvp.hpp"

#include <algorithm>

#include "check/derivative/slopes.hpp"
#include "check/trial/wide_run.hpp"
#include "graph/freedom.hpp"

namespace opvet {
namespace {

// Further vectors of a decomposition may turn in any way, so a result that has some is left out.
Places results_with_tangents(Trial& trial) {
  Places places;
  for (std::size_t i = 0; i < trial.outputs().size(); ++i) {
    const Tensor& output = trial.outputs()[i];
    const bool has_vectors = trial.freedom && trial.freedom.vectors[i] != Vectors::none;
    if (has_vectors && VectorLayout(trial.freedom.vectors[i], output.shape()).count > trial.freedom.paired) continue;
    if (is_float(output.dtype())) places.push_back(i);
  }
  return places;
}

class JvpJudge {
 public:
  JvpJudge(Trial& trial, const JvpProduct& product)
      : trial_(trial), product_(product), raw_(trial.run(product.computation)), sources_(expected_tangents()) {
    for (const Tensor& tangent : raw_) claimed_.push_back({tangent.cast(DType::float64), tangent.dtype()});
  }

  Verdicts judge() {
    const DerivativeJudge judge(claimed_, sources_, trial_.bound(trial_.spec.checks.jvp->tolerance),
                                trial_.spec.rounding.leniency);
    judge.compare([&](const Comparer& comparer, const Expected& expected, const Comparison& /*first*/) {
      const std::vector<bool> excused = excuse_entries(comparer.result, expected);
      return comparer(claimed_[comparer.result].actual, expected, excused);
    });
    const auto has_failed = [](const ClaimedDerivative& tangent) { return tangent.verdict.has_failed(); };
    const std::optional<Effort> effort = judge.effort_of_differences();
    if (effort && std::ranges::none_of(claimed_, has_failed)) add_differences(*effort);
    Verdicts named;
    for (std::size_t i = 0; i < raw_.size(); ++i) {
      named.push_back(claimed_[i].verdict.result());
      named.back().tensor = trial_.forward().result_name(product_.results[i]) + "/" + product_.variable.name;
    }
    return named;
  }

 private:
  ExpectedValues expected_tangents() {
    const auto from_baseline = [&] {
      std::vector<Expected> given;
      try {
        // The baseline's vectors may have other signs.
        for (const Tensor& tangent : trial_.freedom ? Tensors() : trial_.run_baseline(product_.computation))
          given.push_back(rounded_values(tangent));
      } catch (const DeviceFailure& failure) {
        if (failure.fault != Fault::unsupported) throw;
      }
      return given;
    };
    const auto from_file = [](const StoredCase& /*file*/) { return std::vector<Expected>(); };
    const auto estimate = [&](const Tensors& /*from_file*/) { return estimate_of(trial_, product_.computation, raw_); };
    return {trial_, 1, {from_file, from_baseline, estimate}};
  }

  // No slope is agreed at a kink or a tie, or where the result itself is not finite.
  std::vector<bool> excuse_entries(std::size_t i, const Expected& expected) {
    std::vector<bool> excused = sources_.estimate().marked(Mark::tie, i);
    Tensor& actual = claimed_[i].actual;
    excused.resize(actual.count());
    const std::vector<double> result = trial_.outputs()[product_.results[i]].values();
    // A decomposition's rule may get the zeros of a triangle by cancellation.
    const double noise = trial_.freedom ? trial_.spec.rounding.residual_limit * unit_roundoff(raw_[i].dtype()) *
                                              root_mean_square(expected.values)
                                        : -1;
    actual = actual.clone();
    for (std::size_t entry = 0; entry < excused.size(); ++entry) {
      double& slope = actual.entries<double>()[entry];
      const bool is_zero = result[entry] == 0 && expected.values.entries<double>()[entry] == 0;
      if (!std::isfinite(result[entry])) slope = 0;
      if (!std::isfinite(result[entry]) || (is_zero && std::fabs(slope) <= noise)) excused[entry] = true;
    }
    return excused;
  }

  void add_differences(Effort effort) {
    Differencer differencer(trial_, trial_.forward());
    const Tensors rows{product_.direction};
    ProductDirections directions{product_.variable, rows, std::nullopt, {}, trial_.outputs().size()};
    for (const std::size_t result : product_.results)
      directions.results.push_back({result, trial_.outputs()[result].shape()});
    const Resolved resolved = differencer
                                  ? std::ranges::max(judge_by_slopes(claimed_, directions, differencer,
                                                                     sources_.estimate(), effort, Patience::unlimited))
                                  : Resolved::nothing;
    if (effort != Effort::resolve || resolved != Resolved::nothing) return;
    for (ClaimedDerivative& tangent : claimed_) tangent.verdict.add(verdict_of(Status::inconclusive, kNothingResolved));
  }

  Trial& trial_;
  const JvpProduct& product_;
  Tensors raw_;
  ExpectedValues sources_;
  std::vector<ClaimedDerivative> claimed_;
};

}  // namespace

std::vector<JvpProduct> jvp_products(Trial& trial) {
  const JvpOptions& options = *trial.spec.checks.jvp;
  const Places results = results_with_tangents(trial);
  std::vector<JvpProduct> products;
  for (const Variable& variable : variables_of(trial, differentiable_inputs(trial.spec, options.wrt))) {
    if (results.empty() || variable.values.count() == 0) continue;
    const Tensor direction = variable.random_direction(trial.random.fork("jvp"));
    Computation computation = differentiated_forward(trial.forward(), results, variable.place, direction);
    computation.graph.nodes.back().attrs.set(kOnlyWrittenRules, options.only_written_rules);
    products.push_back({variable, direction, results, std::move(computation)});
  }
  return products;
}

Verdicts check_jvp(Trial& trial) {
  Verdicts verdicts;
  for (const JvpProduct& product : jvp_products(trial))
    std::ranges::move(JvpJudge(trial, product).judge(), std::back_inserter(verdicts));
  if (verdicts.empty() && !trial.spec.checks.by_default)
    verdicts.push_back(verdict_of(Status::skipped, "no result has a derivative by an input with entries"));
  return verdicts;
}

}  // namespace opvet

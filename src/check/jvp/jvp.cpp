#include "check/jvp/jvp.hpp"

#include <algorithm>
#include <numeric>

#include "check/compare/compare.hpp"
#include "check/hessian/slopes.hpp"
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
      : trial_(trial),
        product_(product),
        bound_(trial.bound(trial.spec.checks.jvp->tolerance)),
        raw_(trial.run(product.computation)),
        actual_(as_doubles(raw_)),
        sources_(expected_tangents()),
        tolerances_(raw_.size()),
        verdicts_(raw_.size()) {}

  Verdicts judge() {
    if (!bound_ && !sources_.uses_estimate()) sources_.estimate().complete();
    bool is_settled = true;
    bool is_defined = true;
    for (std::size_t i = 0; i < raw_.size(); ++i) {
      for (const Expected& expected : sources_.of(i)) compare(i, expected);
      is_settled &= sources_.settles_derivative(i);
      is_defined &= sources_.defines_derivative(i);
      if (tolerances_[i]) continue;
      tolerances_[i] = bound_ ? explicit_allowance(actual_[i], *bound_)
                              : sources_.estimate().allowed(i, Estimate::Allowance::likely);
    }
    if (!is_defined && std::ranges::none_of(verdicts_, &MergedVerdict::has_failed))
      add_differences(is_settled ? Effort::confirm : Effort::resolve);
    Verdicts named;
    for (std::size_t i = 0; i < raw_.size(); ++i) {
      named.push_back(verdicts_[i].result());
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
    excused.resize(actual_[i].count());
    const std::vector<double> result = trial_.outputs()[product_.results[i]].values();
    // A decomposition's rule may get the zeros of a triangle by cancellation.
    const double noise = trial_.freedom ? trial_.spec.rounding.residual_limit * unit_roundoff(raw_[i].dtype()) *
                                              root_mean_square(expected.values)
                                        : -1;
    actual_[i] = actual_[i].clone();
    for (std::size_t entry = 0; entry < excused.size(); ++entry) {
      double& slope = actual_[i].entries<double>()[entry];
      const bool is_zero = result[entry] == 0 && expected.values.entries<double>()[entry] == 0;
      if (!std::isfinite(result[entry])) slope = 0;
      if (!std::isfinite(result[entry]) || (is_zero && std::fabs(slope) <= noise)) excused[entry] = true;
    }
    return excused;
  }

  void compare(std::size_t i, const Expected& expected) {
    const Comparer comparer{sources_.estimate(), i, raw_[i].dtype(), bound_};
    Comparison comparison = comparer(actual_[i], expected);
    if (!comparison.mismatches.empty()) {
      const std::vector<bool> excused = excuse_entries(i, expected);
      comparison = comparer(actual_[i], expected, excused);
    }
    tolerances_[i] = comparison.allowed;
    verdicts_[i].add(comparison.verdict);
  }

  // Each entry of each result gets a slot. Gives each result's first slot.
  std::vector<Index> project_on_entries(Differencer& differencer) const {
    std::vector<Index> firsts{0};
    Tensors weights(trial_.outputs().size());
    Tensors slots(weights.size());
    for (const std::size_t result : product_.results) {
      const Shape& shape = trial_.outputs()[result].shape();
      weights[result] = Tensor::filled(DType::float64, shape, 1);
      const std::span slot = (slots[result] = Tensor(DType::int64, shape)).entries<Index>();
      std::iota(slot.begin(), slot.end(), firsts.back());
      firsts.push_back(firsts.back() + count_of(shape));
    }
    differencer.project(weights, slots, firsts.back());
    return firsts;
  }

  void add_differences(Effort effort) {
    Differencer differencer(trial_, trial_.forward());
    double step = 0;
    std::vector<Line> lines;
    if (differencer) lines = {line_along(product_.variable, product_.direction, differencer.relative_step(), {}, step)};
    if (step == 0) return add_unresolved(effort);
    const std::vector<Index> firsts = project_on_entries(differencer);
    std::vector<Claim> claims;
    for (std::size_t i = 0; i < raw_.size(); ++i) {
      for (Index entry = 0; entry < actual_[i].count(); ++entry) {
        const double tolerance = tolerances_[i].entries<double>()[entry];
        if (std::isfinite(tolerance))
          claims.push_back({0, firsts[i] + entry, step * actual_[i].entries<double>()[entry], step * tolerance});
      }
    }
    const std::vector<Slope> slopes = differencer.measure(lines, claims, effort);
    bool sees_something = false;
    for (std::size_t i = 0, k = 0; i < raw_.size(); ++i) {
      Tensor expected = actual_[i].clone();
      Tensor allowed = Tensor::filled(DType::float64, expected.shape(), kInfinity);
      for (; k < claims.size() && claims[k].slot < firsts[i + 1]; ++k) {
        if (!slopes[k].supports(claims[k]) && !slopes[k].refutes(claims[k])) continue;
        const double error = slopes[k].error + claims[k].tolerance;
        sees_something |= std::fabs(slopes[k].change) > error;
        expected.entries<double>()[claims[k].slot - firsts[i]] = slopes[k].change / step;
        allowed.entries<double>()[claims[k].slot - firsts[i]] = error / step;
      }
      CheckResult verdict = verdict_on_slopes(actual_[i], expected, allowed, sources_.estimate(), i, effort);
      verdict.source = differencer.source();
      verdicts_[i].add(verdict);
    }
    if (!sees_something && std::ranges::any_of(slopes, [](const Slope& slope) { return slope.change != 0; }))
      add_unresolved(effort);
  }

  void add_unresolved(Effort effort) {
    for (MergedVerdict& verdict : verdicts_) {
      if (effort == Effort::resolve) verdict.add(verdict_of(Status::inconclusive, kNothingResolved));
    }
  }

  Trial& trial_;
  const JvpProduct& product_;
  std::optional<Bound> bound_;
  Tensors raw_;
  Tensors actual_;  // float64
  ExpectedValues sources_;
  Tensors tolerances_;
  std::vector<MergedVerdict> verdicts_;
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

#include "check/guards/stale_guards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/expected/early_estimate.hpp"
#include "check/guards/repeat_guards.hpp"
#include "check/trial/spoilt_calls.hpp"
#include "check/trial/wide_run.hpp"
#include "judge/compare/compare.hpp"
#include "oracle/noise.hpp"

namespace opvet {
namespace {

// Up to this much work, the oracle judges the second call whatever it gave. Beyond it, only one that looks wrong.
constexpr double kMostWorkOfSecondOracle = 1e6;
constexpr const char* kInNewWorker = "than in a new worker";

Tensor mapped(const Tensor& tensor, const std::function<double(double)>& map) {
  if (!tensor || !is_float(tensor.dtype())) return tensor;
  std::vector<double> values = tensor.values();
  std::ranges::transform(values, values.begin(), map);
  return Tensor::from_values(tensor.dtype(), tensor.shape(), values).with_layout(tensor.layout());
}

// Halving keeps the inputs in the domain of every op of the catalogue. An op of the user's may not change under it, as
// a norm does not, so there each value gets a factor of its own from ½ to 1.
Computation with_smaller_inputs(const Trial& trial, Computation computation) {
  for (std::size_t i = 0; i < trial.inputs().size(); ++i) {
    // The case of one node of a graph has no recipes.
    const InputRecipe recipe = i < trial.spec.inputs.size() ? trial.spec.inputs[i] : InputRecipe();
    Tensor& input = computation.inputs[i];
    if (recipe.is_fixed) continue;
    if (trial.has_oracle()) {
      input = scaled(input, 0.5);
    } else if (!may_hold_labels(input)) {
      input = mapped(input, [](double value) { return value * (0.25 + std::fabs(noise_of_value(value, 0)) / 2); });
    }
    if (!recipe.domain || !is_float(input.dtype())) continue;
    input = mapped(input, [&, &domain = *recipe.domain](double value) {
      if (value < domain.front()) return round_up_to(input.dtype(), domain.front());
      return value > domain.back() ? -round_up_to(input.dtype(), -domain.back()) : value;
    });
  }
  return computation;
}

bool has_finite_nonzero(const Tensor& tensor) {
  const std::vector<double> values = tensor.values();
  return std::ranges::any_of(values, [](double value) { return std::isfinite(value) && value != 0; });
}

class OtherInputs {
 public:
  OtherInputs(Trial& trial, const Computation& computation, const Tensors& first, const Tolerance& tolerance)
      : trial_(trial),
        computation_(computation),
        first_(first),
        bound_(trial.bound(tolerance)),
        other_(with_smaller_inputs(trial, computation)),
        estimate_(trial, other_) {
    if (is_cheap_for_oracle()) estimate_.start(tolerance);
  }

  Verdicts judge() {
    if (std::ranges::equal(other_.inputs, computation_.inputs, &Tensor::same_bits)) return {};
    try {
      results_ = run_like(trial_, other_, first_);
      const bool is_lost = has_new_non_finite(results_, first_);
      if (is_lost) require_unspoilt(trial_.device(), other_, other_.inputs, results_);
      if (trial_.has_oracle()) {
        return is_lost || any_repeats() || is_cheap_for_oracle() ? by_expected_values() : Verdicts();
      }
      if (!is_lost && !any_repeats()) return {};
      if (trial_.has_baseline()) return is_lost || baseline_changes() ? by_expected_values() : Verdicts();
      return computation_.order == 0 && trial_.device().restart() ? by_another_call(kInNewWorker) : Verdicts();
    } catch (const DeviceFailure& failure) {
      // These inputs are not the case's, so only a fault that no input excuses counts.
      if (failure.fault != Fault::exception && failure.fault != Fault::unsupported) throw;
    } catch (const OpError&) {
      // Nor need the oracle take them.
    }
    return {};
  }

 private:
  bool is_cheap_for_oracle() const { return work_of(other_.graph) <= kMostWorkOfSecondOracle; }

  bool repeats(std::size_t i) const {
    return is_judged(i) && results_[i].same_bits(first_[i]) && has_finite_nonzero(first_[i]);
  }

  bool any_repeats() const {
    for (std::size_t i = 0; i < first_.size(); ++i) {
      if (repeats(i)) return true;
    }
    return false;
  }

  // Other inputs may give vectors with other signs.
  bool is_judged(std::size_t i) const {
    if (!results_[i] || !first_[i]) return false;
    if (computation_.order > 0) return trial_.signs().empty();
    const std::optional<OutputOptions>& output = trial_.spec.checks.output;
    if (output && std::ranges::count(output->ignore, computation_.result_name(i)) > 0) return false;
    return trial_.signs().empty() || (trial_.freedom.whole != nullptr && trial_.freedom.vectors[i] == Vectors::none);
  }

  bool baseline_changes() const {
    const Tensors before = trial_.run_baseline(computation_);
    const Tensors after = trial_.run_baseline(other_);
    for (std::size_t i = 0; i < first_.size(); ++i) {
      if (repeats(i) && !before[i].same_bits(after[i])) return true;
    }
    return false;
  }

  CheckResult verdict_by(Estimate& estimate, const Tensors& results, std::size_t i) const {
    if (estimate.origin == Origin::own_kernel || estimate.origin == Origin::none || !estimate.has_value(i)) return {};
    const Comparer compare{.estimate = estimate,
                           .result = i,
                           .dtype = results[i].dtype(),
                           .bound = bound_,
                           .leniency = trial_.spec.rounding.leniency};
    const Comparison plain = compare(results[i], estimated_values(estimate, i));
    if (plain.mismatches.empty() || computation_.order == 0) return plain.verdict;
    return compare(results[i], estimated_values(estimate, i), estimate.marked(Mark::tie, i)).verdict;
  }

  // A kernel that differs from these values on the case's own inputs too is wrong, or follows another source.
  Verdicts by_expected_values() {
    std::unique_ptr<Estimate> after;
    std::unique_ptr<Estimate> original;
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (!is_judged(i)) continue;
      if (!after) after = estimate_.take(results_);
      const CheckResult verdict = verdict_by(*after, results_, i);
      if (!is_failure(verdict.status)) continue;
      if (!original) original = estimate_of(trial_, computation_, first_);
      const CheckResult before = verdict_by(*original, first_, i);
      if (is_failure(before.status)) continue;
      // A result that is clipped or overflows has the same bits for many inputs, so only a right one is surely stale.
      // A trace may not hold for other inputs.
      const bool was_right = before.status == Status::passed && !has_non_finite(first_[i]);
      if (!repeats(i) || !was_right || trial_.spec.is_traced) {
        if (trial_.device().restart()) return by_another_call(kInNewWorker);
        const Verdicts verdicts = by_another_call("the second time");
        return verdicts.empty() && was_right ? by_ignored_input(i) : verdicts;
      }
      return guard_failure(verdict, other_.result_name(i), Guard::stale,
                           fmt::format("a call with {} gave the earlier result", inputs_text()));
    }
    return {};
  }

  // The kernel need not be right for inputs that its spec leaves out, but its answer may not depend on earlier calls.
  Verdicts by_another_call(const char* when) const {
    return compare_calls(trial_, other_, run_like(trial_, other_, first_), results_, Guard::stale,
                         fmt::format("a call with {} gave another result {}", inputs_text(), when));
  }

  // Without a new worker, a kept result shows only as one that no longer follows some input.
  Verdicts by_ignored_input(std::size_t i) const {
    for (std::size_t input = 0; input < trial_.inputs().size(); ++input) {
      if (other_.inputs[input].same_bits(computation_.inputs[input])) continue;
      Computation changed = computation_;
      changed.inputs[input] = other_.inputs[input];
      const Tensors results = run_like(trial_, changed, first_);
      if (!results[i].same_bits(first_[i])) continue;
      const std::unique_ptr<Estimate> estimate = estimate_of(trial_, changed, results);
      const auto is_wrong = [&](const Tensors& some) { return is_failure(verdict_by(*estimate, some, i).status); };
      if (!is_wrong(results) || !definition_holds(trial_, changed, is_wrong)) continue;
      return guard_failure(
          verdict_by(*estimate, results, i), changed.result_name(i), Guard::stale,
          fmt::format("a call with a smaller {} gave the earlier result", trial_.spec.inputs[input].name));
    }
    return {};
  }

  const char* inputs_text() const { return trial_.has_oracle() ? "halved inputs" : "smaller inputs"; }

  Trial& trial_;
  const Computation& computation_;
  const Tensors& first_;
  std::optional<Bound> bound_;
  Computation other_;
  EarlyEstimate estimate_;
  Tensors results_;
};

// A gradient is linear in its cotangents, so this needs no expected values.
Verdicts check_negated_cotangents(Trial& trial, const Computation& computation, const Tensors& first) {
  Computation negated = computation;
  for (Tensor& cotangent : std::span(negated.inputs).subspan(trial.inputs().size())) cotangent = scaled(cotangent, -1);
  Tensors results = trial.run(negated);
  for (Tensor& gradient : results) gradient = scaled(gradient, -1);
  return compare_calls(trial, computation, first, results, Guard::stale,
                       "a call with negated cotangents did not negate the gradient");
}

}  // namespace

bool definition_holds(const Trial& trial, const Computation& computation,
                      const std::function<bool(const Tensors&)>& is_wrong) {
  if (!trial.spec.is_traced) return true;
  Device* baseline = trial.setting.traced_baseline;
  try {
    return baseline != nullptr && !is_wrong(baseline->run(computation.graph, computation.inputs));
  } catch (const DeviceFailure&) {
    return false;
  }
}

Verdicts check_forward_not_stale(Trial& trial) {
  if (!trial.is_guarded() || !trial.spec.checks.output) return {};
  return OtherInputs(trial, trial.forward(), trial.outputs(), trial.spec.checks.output->tolerance).judge();
}

Verdicts check_backward_not_stale(Trial& trial, const Computation& computation, const Tensors& first) {
  if (!trial.is_guarded()) return {};
  OtherInputs other(trial, computation, first, trial.spec.checks.grad->tolerance);
  Verdicts verdicts = check_negated_cotangents(trial, computation, first);
  if (verdicts.empty()) verdicts = other.judge();
  return verdicts.empty() ? check_still_repeatable(trial, computation, first) : verdicts;
}

}  // namespace opvet

#include "check/gradient/gradient.hpp"

#include <algorithm>
#include <numeric>

#include "check/compare/compare.hpp"
#include "check/differences/measured_axes.hpp"
#include "check/gradient/optest_rule.hpp"
#include "check/gradient/ties.hpp"
#include "check/guards/repeat_guards.hpp"
#include "check/trial/cotangents.hpp"

namespace opvet {
namespace {

using Effort = Differencer::Effort;

// Of one forward call, in multiply-adds. A user's kernel may make many passes over its tensors, as NumPy code does.
double call_cost(Trial& trial) {
  const Graph& graph = trial.forward().graph;
  if (trial.setting.tested.is_built_in) return work_of(graph) + 4e3;
  return work_of(graph) + 40 * entries_of(graph) + 2e5;
}

// Where an oracle compares every entry anyway, differences get a small budget.
// Where they stand alone, they get a large one, and most of all in float32, in which a direction drowns one entry.
Method chosen_method(Trial& trial, const std::vector<Variable>& variables, const Differencer& differencer) {
  if (trial.spec.checks.grad->method != Method::automatic) return trial.spec.checks.grad->method;
  double evaluations = 0;
  for (const Variable& variable : variables) evaluations += 2 * static_cast<double>(slice_length(trial, variable));
  const double unaided = differencer.is_in_float64() ? 1e10 : 4e10;
  const double budget = trial.has_oracle() ? 1e8 : (trial.has_baseline() ? 1e9 : unaided);
  return evaluations * call_cost(trial) <= budget ? Method::full : Method::probe;
}

// Slices save calls, and keep the rounding of all the other results out of an entry's difference.
void add_measured_axes(Trial& trial, const Differencer& differencer, std::vector<Variable>& variables) {
  constexpr Index kLeastEntries = 64;
  constexpr Index kMostEntries = Index{1} << 20;
  if (!differencer || trial.has_oracle() || trial.spec.checks.grad->method == Method::probe) return;
  const auto is_alike = [](const Tensor& a, const Tensor& b) { return a.shape() == b.shape(); };
  if (!std::ranges::equal(differencer.run().results, trial.outputs(), is_alike)) return;
  for (Variable& variable : variables) {
    if (variable.values.count() < kLeastEntries || variable.values.count() > kMostEntries) continue;
    variable.measured_axes = measure_parallel_axes(differencer.run(), variable, trial.random.fork("axes"));
  }
}

// In float64, differences alone are sharp, so a costly oracle waits for them to find something.
bool can_defer_oracle(Trial& trial) {
  const double affordable = trial.spec.checks.grad->method == Method::automatic ? 2e9 : 3e7;
  return trial.has_oracle() && !trial.has_baseline() && trial.spec.rounding.is_native() &&
         is_all_float64(trial.spec.graph) && work_of(trial.spec.graph) > affordable;
}

// The gradients for one set of cotangents.
class GradientTrial {
 public:
  GradientTrial(Trial& trial, const std::vector<Variable>& variables, const Places& wrt, Differencer& differencer,
                Tensors cotangents)
      : trial_(trial),
        variables_(variables),
        wrt_(wrt),
        differencer_(differencer),
        cotangents_(std::move(cotangents)),
        computation_(differentiated(trial.forward(), cotangents_, wrt)),
        raw_(trial.run(computation_)),
        actual_(symmetrized(raw_)),
        bound_(trial.bound(trial.spec.checks.grad->tolerance)),
        tolerances_(variables.size()),
        ties_(variables.size()),
        verdicts_(variables.size()) {}

  const Tensors& raw() const { return raw_; }
  const Computation& computation() const { return computation_; }

  std::vector<CheckResult> judge(std::optional<Method> method, bool with_stored) {
    if (method && !with_stored && differencer_ && can_defer_oracle(trial_)) {
      for (std::size_t i = 0; i < actual_.size(); ++i)
        tolerances_[i] = explicit_allowance(actual_[i], bound_.value_or(Bound()));
      add_differences(*method, Effort::resolve);
      const bool all_passed =
          std::ranges::count(verdicts_, Status::passed, &CheckResult::status) == std::ssize(verdicts_);
      if (all_passed && !differencer_.has_met_kink()) return verdicts_;
      verdicts_.assign(verdicts_.size(), {});
    }
    const Tensors stored = with_stored ? stored_gradients() : Tensors();
    const auto symmetrize = [&](const Tensors& parts, std::size_t i) { return variables_[i].symmetrized(parts[0]); };
    estimate_ = combined_estimate({estimate_of(trial_, computation_, raw_, stored)}, symmetrize);
    const Tensors baseline = baseline_gradients();
    // Few samples serve the differences only once the gradient has been seen to lie within their allowance.
    if (!bound_ && (!baseline.empty() || estimate_->source.empty())) estimate_->complete();
    bool is_compared = false;
    for (std::size_t i = 0; i < actual_.size(); ++i) {
      if (!actual_[i]) continue;
      const auto add_rounded = [&](const Tensor& values, const std::string& source) {
        add_comparison(i, {variables_[i].symmetrized(values.cast(DType::float64)), source, values.dtype()});
      };
      if (with_stored && stored[i])
        add_rounded(stored[i], "reference file " + trial_.spec.reference.filename().string());
      if (!baseline.empty() && baseline[i]) {
        add_rounded(baseline[i], "baseline " + trial_.setting.baseline.name);
      } else if (!estimate_->source.empty() && estimate_->value(i)) {
        add_comparison(i, {estimate_->value(i), estimate_->source});
      }
      if (!tolerances_[i])
        tolerances_[i] =
            bound_ ? explicit_allowance(actual_[i], *bound_) : estimate_->allowed(i, Estimate::Allowance::likely);
      is_compared |= !verdicts_[i].source.empty();
    }
    const bool is_independent = trial_.has_oracle() || (is_compared && (trial_.has_baseline() || with_stored));
    if (method) add_differences(*method, is_independent ? Effort::confirm : Effort::resolve);
    add_shares_of_ties();
    return verdicts_;
  }

 private:
  Tensors symmetrized(Tensors gradients) const {
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i]) gradients[i] = variables_[i].symmetrized(gradients[i].cast(DType::float64));
    }
    return gradients;
  }

  Tensors stored_gradients() const {
    Tensors stored;
    for (const Variable& variable : variables_)
      stored.push_back(find_tensor(trial_.setting.reference->grads, variable.name));
    return stored;
  }

  // Empty where the baseline has no gradient, or is itself the estimate.
  Tensors baseline_gradients() {
    if (!trial_.has_baseline() || !trial_.has_oracle()) return {};
    try {
      const Tensors cotangents =
          trial_.freedom ? with_signs_of(trial_, cotangents_, trial_.outputs(), trial_.run_baseline(trial_.forward()))
                         : cotangents_;
      return trial_.run_baseline(differentiated(trial_.forward(), cotangents, wrt_));
    } catch (const DeviceFailure& failure) {
      if (failure.fault != Fault::unsupported) throw;
      return {};
    }
  }

  GradientDifferences differences(Effort effort) const {
    const GradOptions& options = *trial_.spec.checks.grad;
    return {trial_, differencer_, cotangents_, options.max_relative_error ? std::nullopt : options.delta, effort};
  }

  ClaimedGradient claimed(std::size_t i) const { return {&variables_[i], actual_[i], tolerances_[i]}; }

  void add_verdict(std::size_t i, const CheckResult& verdict) { verdicts_[i] = merged_verdict(verdicts_[i], verdict); }

  void add_comparison(std::size_t i, const Expected& expected) {
    const Comparer compare{*estimate_, i, variables_[i].dtype, bound_};
    Comparison comparison = compare(actual_[i], expected);
    if (comparison.allowed) tolerances_[i] = comparison.allowed;
    if (!comparison.mismatches.empty()) {
      const std::optional<CheckResult> beyond_slopes = excuse_kinks(i, comparison.mismatches);
      if (!ties_[i].empty()) comparison = compare(actual_[i], expected, ties_[i]);
      if (beyond_slopes && !is_failure(comparison.verdict.status)) comparison.verdict = *beyond_slopes;
    }
    add_verdict(i, comparison.verdict);
  }

  // At a kink, expected values are one choice among many, and any slope between the one-sided ones passes.
  // Marks those entries in ties_, and gives a verdict where one lies beyond its slopes.
  std::optional<CheckResult> excuse_kinks(std::size_t i, std::vector<Index> suspects) {
    const std::vector<bool> known = estimate_->marked(Mark::tie, i);
    if (!known.empty()) {
      if (std::erase_if(suspects, [&](Index entry) { return !known[entry]; }) > 0 || !differencer_) {
        if (!suspects.empty()) ties_[i] = known;
        return std::nullopt;
      }
      ties_[i] = known;
    }
    if (!differencer_) return std::nullopt;
    // As many as a small budget allows, spread over all of them, and the largest, which a wrong slope often is.
    const double affordable = std::max(16.0, 2e7 / call_cost(trial_));
    const double lines = static_cast<double>(std::min(std::ssize(suspects), slice_length(trial_, variables_[i])));
    const auto stride = static_cast<std::size_t>(std::ceil(lines / affordable));
    const auto size_at = [&](Index entry) { return std::fabs(actual_[i].entries<double>()[entry]); };
    std::iter_swap(suspects.begin(), std::ranges::max_element(suspects, {}, size_at));
    std::vector<Index> examined;
    for (std::size_t k = 0;
         k<suspects.size(); k += stride> 1 ? suspects.size() / static_cast<std::size_t>(affordable) : 1)
      examined.push_back(suspects[k]);

    GradientDifferences slopes_of = differences(known.empty() ? Effort::resolve : Effort::confirm);
    const auto entries = slopes_of.lines_of(claimed(i), examined);
    const std::vector<Slope> slopes = slopes_of.measure(entries);
    if (!known.empty()) {
      const CheckResult verdict = slopes_of.verdict_on(claimed(i), entries, slopes);
      return is_failure(verdict.status) ? std::optional(verdict) : std::nullopt;
    }
    std::vector<Index> kinks;
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      if (slopes[k].is_kink && slopes[k].supports(entries.claims[k])) kinks.push_back(entries.entries[k]);
    }
    if (kinks.empty()) return std::nullopt;
    ties_[i].resize(actual_[i].count());
    for (const Index entry : kinks.size() == examined.size() ? suspects : kinks) ties_[i][entry] = true;
    return std::nullopt;
  }

  void add_shares_of_ties() {
    const bool has_ties = !std::ranges::all_of(ties_, &std::vector<bool>::empty);
    if (!differencer_ || !(has_ties || (!trial_.has_oracle() && differencer_.has_met_kink()))) return;
    std::vector<ClaimedGradient> gradients;
    for (std::size_t i = 0; i < actual_.size(); ++i) {
      gradients.push_back(claimed(i));
      if (actual_[i] && trial_.has_oracle()) ties_[i] = estimate_->marked(Mark::tie, i);
    }
    GradientDifferences slopes_of = differences(Effort::confirm);
    const Shares shares = check_shares(slopes_of, gradients, trial_.has_oracle() ? ties_ : repeated_values(gradients));
    if (shares.failure) add_verdict(shares.gradient, *shares.failure);
    // Single steps at a tie resolve nothing, but this does.
    for (CheckResult& verdict : verdicts_) {
      if (verdict.status != Status::inconclusive || !shares.sees_something || shares.failure || trial_.has_oracle())
        continue;
      verdict = {.source = differencer_.source()};
    }
  }

  void add_differences(Method method, Effort effort) {
    for (std::size_t i = 0; i < actual_.size(); ++i) {
      if (!actual_[i] || is_failure(verdicts_[i].status)) continue;
      if (!differencer_) {
        if (effort == Effort::resolve)
          verdicts_[i] = verdict_of(Status::inconclusive,
                                    "finite differences need results as fine as those of float32, or a definition");
        continue;
      }
      ClaimedGradient gradient = claimed(i);
      if (estimate_) gradient.left = estimate_->marked(Mark::floor, i);
      GradientDifferences slopes_of = differences(effort);
      CheckResult verdict = method == Method::full ? slopes_of.full(gradient) : slopes_of.probe(gradient);
      if (method == Method::probe && effort == Effort::resolve && estimate_ && !estimate_->source.empty() &&
          !is_failure(verdict.status)) {
        verdict = probe_wide_twin(i, slopes_of, verdict);
      }
      if (effort == Effort::confirm && verdict.status == Status::passed) verdict.ratio.reset();
      add_verdict(i, verdict);
    }
  }

  // A narrow gradient's own rounding drowns one wrong entry in a random direction. Its kernel's wide one does not.
  CheckResult probe_wide_twin(std::size_t i, GradientDifferences& slopes_of, const CheckResult& narrow_verdict) {
    Tensor tolerance = tolerances_[i].clone();
    for (double& entry : tolerance.entries<double>()) entry *= estimate_->zero_share(i);
    CheckResult wide = slopes_of.probe({&variables_[i], estimate_->value(i), tolerance});
    if (wide.status == Status::passed) return wide;
    std::vector<Index> suspects;
    const Shape strides = packed_strides(actual_[i].shape());
    for (const Mismatch& worst : wide.worst)
      suspects.push_back(std::inner_product(strides.begin(), strides.end(), worst.index.begin(), Index{0}));
    const auto entries = slopes_of.lines_of(claimed(i), suspects);
    const CheckResult confirmed = slopes_of.verdict_on(claimed(i), entries, slopes_of.measure(entries));
    return is_failure(confirmed.status) ? confirmed : narrow_verdict;
  }

  Trial& trial_;
  const std::vector<Variable>& variables_;
  const Places& wrt_;
  Differencer& differencer_;
  Tensors cotangents_;
  Computation computation_;
  Tensors raw_;
  Tensors actual_;  // float64, and symmetric where the input is
  std::optional<Bound> bound_;
  std::unique_ptr<Estimate> estimate_;
  Tensors tolerances_;
  std::vector<std::vector<bool>> ties_;
  std::vector<CheckResult> verdicts_;
};

// A decomposition has no gradient at a repeated or vanishing value, and there its kernel may raise.
bool lacks_gradient(Trial& trial) {
  if (!trial.freedom || !trial.has_oracle()) return false;
  const Computation computation = differentiated(trial.forward(), main_cotangents(trial), gradient_inputs(trial.spec));
  const std::unique_ptr<Estimate> estimate = oracle_estimate(trial, computation);
  estimate->complete();
  for (std::size_t i = 0; i < computation.graph.results.size(); ++i) {
    const Tensor value = estimate->value(i);
    const Tensor allowed = estimate->allowed(i, Estimate::Allowance::likely);
    const double scale = root_mean_square(value) + 4 * least_error(trial.spec.dtype);
    if (std::ranges::any_of(allowed.entries<double>(), [&](double entry) { return !(entry < scale); })) return true;
  }
  return false;
}

Verdicts judge_gradient(Trial& trial) {
  const GradOptions& options = *trial.spec.checks.grad;
  const Places wrt = gradient_inputs(trial.spec);
  const Tensors cotangents = main_cotangents(trial);
  if (wrt.empty() || std::ranges::none_of(cotangents, &Tensor::operator bool)) {
    return trial.spec.checks.by_default ? Verdicts() : Verdicts{verdict_of(Status::skipped, "no input has a gradient")};
  }
  std::vector<Variable> variables = variables_of(trial, wrt);
  Differencer differencer(trial, trial.forward());
  add_measured_axes(trial, differencer, variables);
  const Method method = chosen_method(trial, variables, differencer);
  const bool has_stored =
      !trial.has_baseline() && trial.setting.reference != nullptr && !trial.setting.reference->grads.empty();
  const Tensors stored = has_stored ? stored_cotangents(trial, trial.setting.reference) : Tensors();
  const bool is_main_stored = std::ranges::equal(stored, cotangents, &Tensor::same_bits);

  GradientTrial main(trial, variables, wrt, differencer, cotangents);
  Verdicts guards = check_repeatable(trial, main.computation(), main.raw());
  Verdicts verdicts = main.judge(method, is_main_stored);
  const auto add = [&](const Verdicts& more) {
    std::ranges::transform(verdicts, more, verdicts.begin(), merged_verdict);
  };
  if (has_stored && !is_main_stored)
    add(GradientTrial(trial, variables, wrt, differencer, stored).judge(std::nullopt, true));
  if (options.max_relative_error && differencer) add(check_optest_rule(trial, differencer, variables, wrt));

  Verdicts named;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    // An own op says by None that an input has no gradient.
    if (!main.raw()[i] && options.wrt.empty() && !trial.has_oracle() &&
        std::ranges::any_of(main.raw(), &Tensor::operator bool))
      continue;
    CheckResult& verdict = named.emplace_back(
        main.raw()[i] ? verdicts[i] : verdict_of(Status::failed, trial.spec.op + "_grad gave no gradient for it"));
    verdict.tensor = variables[i].name;
    verdict.method = method == Method::full ? "full" : "probe";
  }
  named.insert(named.end(), guards.begin(), guards.end());
  return named;
}

}  // namespace

Verdicts check_gradient(Trial& trial) {
  try {
    return judge_gradient(trial);
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::exception || !lacks_gradient(trial)) throw;
    return {verdict_of(Status::inconclusive, std::string("the gradient is not defined here, and ") + failure.what())};
  }
}

}  // namespace opvet

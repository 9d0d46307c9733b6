#include "check/gradient/gradient.hpp"

#include <algorithm>

#include "check/gradient/cost.hpp"
#include "check/gradient/judge.hpp"
#include "check/gradient/method.hpp"
#include "check/gradient/missing.hpp"
#include "check/gradient/optest_rule.hpp"
#include "check/guards/repeat_guards.hpp"
#include "check/guards/stale_guards.hpp"
#include "check/trial/cotangents.hpp"

namespace opvet {
namespace {

// The vectors of a decomposition have no gradient at a repeated or vanishing value, and there its kernel may raise.
bool lacks_gradient(Trial& trial) {
  if (!trial.freedom || !trial.has_oracle()) return false;
  const Computation computation = differentiated(trial.forward(), main_cotangents(trial), gradient_inputs(trial.spec));
  const std::unique_ptr<Estimate> estimate = oracle_estimate(trial, computation);
  estimate->complete();
  for (std::size_t i = 0; i < computation.graph.results.size(); ++i) {
    if (has_non_finite(estimate->allowed(i, Estimate::Allowance::likely))) return true;
  }
  return false;
}

Verdicts named_verdicts(const Trial& trial, const DeviceGradients& actual, const std::vector<MergedVerdict>& verdicts,
                        std::optional<Method> method) {
  std::vector<bool> is_missed;
  Verdicts named;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const auto reference_has_one = [&]() -> bool {
      if (is_missed.empty()) is_missed = has_gradient_elsewhere(trial, actual);
      return is_missed[i];
    };
    const std::optional<CheckResult> verdict =
        actual.raw[i] ? verdicts[i].result() : verdict_on_missing_gradient(trial, actual.raw, reference_has_one);
    if (!verdict) continue;
    named.push_back(*verdict);
    named.back().tensor = actual.variables[i].name;
    if (method) named.back().method = method == Method::full ? "full" : "probe";
  }
  return named;
}

Verdicts judge_gradient(Trial& trial) {
  const GradOptions& options = *trial.spec.checks.grad;
  const Places wrt = gradient_inputs(trial.spec);
  const Tensors cotangents = main_cotangents(trial);
  if (wrt.empty() || std::ranges::none_of(cotangents, &Tensor::operator bool)) {
    return trial.spec.checks.by_default ? Verdicts() : Verdicts{verdict_of(Status::skipped, "no input has a gradient")};
  }
  std::vector<Variable> variables = variables_of(trial, wrt);
  Differencer differencer(trial, trial.forward(), Differencer::Unstarted());
  if (!needs_differences_only_at_kinks(trial)) differencer.start();
  add_measured_axes(trial, differencer, variables);
  std::optional<Method> method;
  if (uses_differences(trial, differencer)) method = chosen_method(trial, variables, differencer);
  const StoredCase* reference = reference_in_force(trial);
  const bool has_stored = reference != nullptr && !reference->grads.empty();
  const Tensors stored = has_stored ? stored_cotangents(trial, reference) : Tensors();
  const bool is_main_stored = std::ranges::equal(stored, cotangents, &Tensor::same_bits);

  const DeviceGradients main(trial, variables, cotangents);
  Verdicts remarks = check_repeatable(trial, main.computation, main.raw);
  std::vector<MergedVerdict> verdicts;
  try {
    verdicts = judge_gradients(trial, main, differencer, method, is_main_stored);
  } catch (const OutOfTime& slow) {
    method = Method::probe;
    verdicts = judge_gradients(trial, main, differencer, method, is_main_stored);
    if (options.method == Method::full)
      remarks.push_back(verdict_of(Status::skipped, std::string(slow.what()) + ", so random directions were used"));
  }
  if (!has_failure(remarks) && std::ranges::none_of(verdicts, &MergedVerdict::has_failed)) {
    std::ranges::move(check_backward_not_stale(trial, main.computation, main.raw), std::back_inserter(remarks));
  }
  const auto add = [&](const std::vector<MergedVerdict>& more) {
    for (std::size_t i = 0; i < more.size(); ++i) verdicts[i].add(more[i]);
  };
  // A file's cotangents may be all ones, which hide faults, so they then get a run of their own.
  if (has_stored && !is_main_stored)
    add(judge_gradients(trial, {trial, variables, stored}, differencer, std::nullopt, true));
  if (options.max_relative_error && differencer) add(check_optest_rule(trial, differencer, variables));

  Verdicts named = named_verdicts(trial, main, verdicts, method);
  named.insert(named.end(), remarks.begin(), remarks.end());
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

#include "check/gradient/sources.hpp"

#include "check/trial/cotangents.hpp"
#include "check/trial/wide_run.hpp"

namespace opvet {
namespace {

std::vector<Expected> symmetrized_values(const std::vector<Variable>& variables, const Tensors& gradients) {
  std::vector<Expected> all;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    Expected& expected = all.emplace_back(rounded_values(gradients[i]));
    if (expected.values) expected.values = variables[i].symmetrized(expected.values);
  }
  return all;
}

// Empty where the baseline has no gradient.
Tensors baseline_gradients(Trial& trial, const DeviceGradients& actual) {
  try {
    const Tensors cotangents =
        trial.freedom ? with_signs_of(trial, actual.cotangents, trial.outputs(), trial.run_baseline(trial.forward()))
                      : actual.cotangents;
    return trial.run_baseline(differentiated(trial.forward(), cotangents, places_of(actual.variables)));
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::unsupported) throw;
    return {};
  }
}

}  // namespace

DeviceGradients::DeviceGradients(Trial& trial, const std::vector<Variable>& variables, Tensors cotangents)
    : variables(variables),
      cotangents(std::move(cotangents)),
      computation(differentiated(trial.forward(), this->cotangents, places_of(variables))),
      estimate(std::make_unique<EarlyEstimate>(trial, computation)) {
  estimate->start(trial.spec.checks.grad->tolerance);
  raw = run_gradient(trial, computation);
  for (const Expected& gradient : symmetrized_values(variables, raw)) values.push_back(gradient.values);
}

ExpectedValues expected_gradients(Trial& trial, const DeviceGradients& actual, bool has_cotangents_of_file) {
  const std::vector<Variable>& variables = actual.variables;
  const auto from_file = [&](const StoredCase& file) {
    Tensors stored;
    for (std::size_t i = 0; has_cotangents_of_file && i < variables.size(); ++i)
      stored.push_back(find_tensor(file.grads, variables[i].name));
    return symmetrized_values(variables, stored);
  };
  const auto from_baseline = [&] { return symmetrized_values(variables, baseline_gradients(trial, actual)); };
  const auto estimate = [&](const Tensors& stored) {
    const auto symmetrize = [&variables](const Tensors& parts, std::size_t i) {
      return variables[i].symmetrized(parts[0]);
    };
    return combined_estimate({actual.estimate->take(actual.raw, stored)}, symmetrize);
  };
  return {trial, 1, {from_file, from_baseline, estimate}};
}

std::vector<bool> has_gradient_elsewhere(const Trial& trial, const DeviceGradients& actual) {
  const StoredCase* file = reference_in_force(trial);
  const StoredCase* stored = file != nullptr ? file : trial.setting.baseline.recording;
  std::optional<WideRun> baseline;
  if (stored == nullptr && trial.has_baseline())
    baseline = run_widest(*trial.setting.baseline.device, actual.computation, trial.spec.dtype);
  Tensors given = baseline ? baseline->results : Tensors(actual.variables.size());
  if (trial.spec.is_traced) given = evaluate_exactly(*actual.computation.oracle_graph(), actual.computation.inputs);
  std::vector<bool> found;
  for (std::size_t i = 0; i < actual.variables.size(); ++i) {
    Tensor gradient = given[i];
    if (stored != nullptr && !trial.spec.is_traced) gradient = find_tensor(stored->grads, actual.variables[i].name);
    found.push_back(gradient && root_mean_square(gradient.cast(DType::float64)) > 0);
  }
  return found;
}

}  // namespace opvet

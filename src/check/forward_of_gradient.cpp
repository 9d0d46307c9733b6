// A kernel under autograd may take another path when a gradient is wanted, and give other results there.
#include <algorithm>
#include <utility>

#include "check/checks.hpp"
#include "check/trial/cotangents.hpp"

namespace opvet {
namespace {

// Answers its first call with results that the device has given already.
class WithFirstResults : public Device {
 public:
  WithFirstResults(Device& device, Tensors first) : device_(device), first_(std::move(first)) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override {
    return first_.empty() ? device_.run(graph, inputs) : std::exchange(first_, {});
  }
  bool restart() override { return device_.restart(); }

 private:
  Device& device_;
  Tensors first_;
};

// Empty where the call fails in a way that the gradient's own check reports.
Tensors results_beside_gradient(Trial& trial) {
  const Places wrt = gradient_inputs(trial.spec);
  const Tensors cotangents = main_cotangents(trial);
  if (wrt.empty() || std::ranges::none_of(cotangents, &Tensor::operator bool)) return {};
  const ValueIds& outputs = trial.forward().graph.results;
  const Computation both = with_results_first(outputs, differentiated(trial.forward(), cotangents, wrt));
  try {
    Tensors results = trial.run(both);
    results.resize(outputs.size());
    return results;
  } catch (const DeviceFailure& failure) {
    if (failure.fault == Fault::crash || failure.fault == Fault::timeout) throw;
    return {};
  }
}

}  // namespace

Verdicts check_forward_of_gradient(Trial& trial) {
  const bool has_inner_signs = !trial.signs().empty() && trial.freedom.whole == nullptr;
  if (trial.has_wrong_output || trial.has_same_outputs_beside_gradient || has_inner_signs) return {};
  Tensors results = results_beside_gradient(trial);
  if (results.empty() || std::ranges::equal(results, trial.outputs(), &Tensor::same_bits)) return {};

  WithFirstResults device(trial.device(), std::move(results));
  TrialSetting setting = trial.setting;
  setting.tested.device = &device;
  Trial training(trial.spec, trial.inputs(), setting);
  Verdicts verdicts = check_output_of_any_size(training);
  std::erase_if(verdicts, [](const CheckResult& verdict) { return !is_failure(verdict.status); });
  for (CheckResult& verdict : verdicts) verdict.message += "\nin the call whose gradient is taken";
  return verdicts;
}

}  // namespace opvet

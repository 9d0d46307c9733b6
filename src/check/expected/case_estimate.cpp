#include "check/expected/case_estimate.hpp"

#include <algorithm>

#include "graph/decisions.hpp"

namespace opvet {
namespace {

// The kernel's free signs, and the decisions that its outputs on these inputs show. Those may be given.
std::map<ValueId, Tensor> shown_by_kernel(Trial& trial, const Computation& computation, const Tensors* outputs) {
  std::map<ValueId, Tensor> shown = trial.signs();
  const Graph& forward = *trial.forward().oracle_graph();
  if (!has_decisions(forward)) return shown;
  const std::span inputs = std::span(computation.inputs).first(trial.inputs().size());
  if (outputs == nullptr && std::ranges::equal(inputs, trial.inputs(), &Tensor::same_bits)) outputs = &trial.outputs();
  if (outputs != nullptr) shown.merge(decisions_in(forward, *outputs));
  return shown;
}

std::unique_ptr<Estimate> following_kernel(Trial& trial, const Computation& computation, const Tensors* outputs) {
  OracleSetting setting = oracle_setting(trial);
  setting.shown = shown_by_kernel(trial, computation, outputs);
  return oracle_estimate(computation, std::move(setting));
}

}  // namespace

OracleSetting oracle_setting(const Trial& trial) {
  const char* source = trial.spec.is_traced    ? "traced baseline"
                       : trial.spec.is_user_op ? "definition on the reference device"
                                               : "reference device";
  return {.model = trial.spec.rounding, .noise = trial.random.fork("noise"), .source = source};
}

std::unique_ptr<Estimate> oracle_estimate(Trial& trial, const Computation& computation) {
  return following_kernel(trial, computation, nullptr);
}

std::unique_ptr<Estimate> estimate_of(Trial& trial, const Computation& computation, const Tensors& actual,
                                      const Tensors& stored) {
  if (!trial.has_oracle()) return measured_estimate(trial, computation, actual, stored);
  return following_kernel(trial, computation, computation.order == 0 ? &actual : nullptr);
}

}  // namespace opvet

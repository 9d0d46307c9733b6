#include "check/gradient/cost.hpp"

#include <algorithm>

namespace opvet {
namespace {

// What a call costs however small its tensors are. A user's kernel is called through guards, and often through Python.
constexpr double kBuiltInCallCost = 4e3;
constexpr double kUserCallCost = 2e5;
// A user's kernel may make many passes over its tensors, as NumPy code does.
constexpr double kUserCostPerEntry = 40;

// An oracle or a baseline compares every entry anyway, so differences get a small budget beside them.
constexpr double kBudgetWithOracle = 1e8;
constexpr double kBudgetWithBaseline = 1e9;
// Without either, finite differences are the only evidence, so they get a larger budget. In float32 a random direction
// cannot show one wrong entry, so it is larger still.
constexpr double kBudgetAloneInFloat64 = 1e10;
constexpr double kBudgetAloneInFloat32 = 4e10;

// The oracle's gradient takes many runs in long double, so it is deferred above this much work. A spec that names a
// method asks for finite differences, so there the limit is lower.
constexpr double kMostOracleWork = 2e9;
constexpr double kMostOracleWorkWithNamedMethod = 3e7;

// A tensor may have thousands of kinks, and each takes a dozen calls. A sample shows whether they are treated rightly.
constexpr double kKinkBudget = 2e7;
constexpr double kLeastKinkEntries = 16;

double call_cost(Trial& trial) {
  const Graph& graph = trial.forward().graph;
  if (trial.setting.tested.is_built_in) return work_of(graph) + kBuiltInCallCost;
  return work_of(graph) + kUserCostPerEntry * entries_of(graph) + kUserCallCost;
}

}  // namespace

bool can_afford_every_entry(Trial& trial, double calls, bool is_in_float64) {
  double budget = is_in_float64 ? kBudgetAloneInFloat64 : kBudgetAloneInFloat32;
  if (trial.has_baseline()) budget = kBudgetWithBaseline;
  if (trial.has_oracle()) budget = kBudgetWithOracle;
  return calls * call_cost(trial) <= budget;
}

CallBudget affordable_calls(Trial& trial) {
  return {kBudgetWithBaseline / call_cost(trial), kBudgetAloneInFloat32 / call_cost(trial)};
}

bool needs_differences_only_at_kinks(const Trial& trial) {
  return trial.spec.is_traced && !trial.spec.checks.grad->asks_for_differences();
}

bool should_defer_oracle(const Trial& trial) {
  const double most =
      trial.spec.checks.grad->method == Method::automatic ? kMostOracleWork : kMostOracleWorkWithNamedMethod;
  return trial.has_oracle() && !trial.has_baseline() && !needs_differences_only_at_kinks(trial) &&
         trial.spec.rounding.is_native() && is_all_float64(trial.spec.graph) && work_of(trial.spec.graph) > most;
}

double affordable_kink_entries(Trial& trial) { return std::max(kLeastKinkEntries, kKinkBudget / call_cost(trial)); }

}  // namespace opvet

#include "check/gradient/method.hpp"

#include <algorithm>

#include "check/differences/measured_axes.hpp"
#include "check/differences/slices.hpp"
#include "check/gradient/cost.hpp"
#include "graph/decisions.hpp"

namespace opvet {
namespace {

// Finding the axes takes a few dozen calls. With fewer entries that saves nothing, and with more even slices are too
// long to difference one by one.
constexpr Index kLeastEntriesToSlice = 64;
constexpr Index kMostEntriesToSlice = Index{1} << 20;

}  // namespace

std::vector<ParallelAxis> measured_axes_of(Trial& trial, const Differencer& differencer, const Variable& variable) {
  const auto is_alike = [](const Tensor& a, const Tensor& b) { return a.shape() == b.shape(); };
  if (!std::ranges::equal(differencer.run().results, trial.outputs(), is_alike)) return {};
  return measure_parallel_axes(differencer.run(), variable, trial.random.fork("axes"));
}

void add_measured_axes(Trial& trial, const Differencer& differencer, std::vector<Variable>& variables) {
  if (!differencer || trial.has_oracle() || trial.spec.checks.grad->method == Method::probe) return;
  for (Variable& variable : variables) {
    if (variable.values.count() < kLeastEntriesToSlice || variable.values.count() > kMostEntriesToSlice) continue;
    variable.measured_axes = measured_axes_of(trial, differencer, variable);
  }
}

Method chosen_method(Trial& trial, const std::vector<Variable>& variables, const Differencer& differencer) {
  if (trial.spec.checks.grad->method != Method::automatic) return trial.spec.checks.grad->method;
  double calls = 0;
  for (const Variable& variable : variables) calls += 2 * static_cast<double>(slice_length(trial, variable));
  return can_afford_every_entry(trial, calls, differencer.is_in_float64()) ? Method::full : Method::probe;
}

bool uses_differences(Trial& trial, const Differencer& differencer) {
  if (!trial.has_oracle()) return true;
  return differencer && !has_decisions(*trial.forward().oracle_graph());
}

}  // namespace opvet

#include "check/output/properties.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/expected/case_estimate.hpp"
#include "graph/identity.hpp"
#include "judge/compare/compare.hpp"
#include "judge/compare/excess.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

// A decomposition sums squares and products of its results, so it may overflow this far below the dtype's limit.
constexpr double kDecompositionHeadroom = 1024;

bool are_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

// A column may have a 1-norm of errors up to residual_limit · (ε · scale + rows · tiny), with ε twice the unit
// roundoff. Its large errors divide that limit in proportion to their sizes, so they fail exactly when the column does,
// and the report can name them. `may_overflow` excuses matrices that are not finite.
Tensor residual_allowance(const Identity& identity, const RoundingModel& model, DType dtype,
                          const std::function<bool()>& may_overflow) {
  const double unit = model.coarsest_unit(unit_roundoff(dtype));
  const double tiny = least_normal(dtype);
  const Index rows = identity.actual.shape().end()[-2];
  const Index columns = identity.actual.shape().back();
  Tensor allowed(DType::float64, identity.actual.shape());
  for (Index matrix = 0; matrix < std::ssize(identity.scales); ++matrix) {
    const auto part = [&](auto entries) { return entries.subspan(matrix * rows * columns, rows * columns); };
    const std::span actual = part(identity.actual.entries<double>());
    const std::span expected = part(identity.expected.entries<double>());
    const std::span limits = part(allowed.entries<double>());
    const double scale = identity.scales[matrix];
    if (!(are_finite(actual) && std::isfinite(scale)) && may_overflow()) {
      std::ranges::fill(limits, kInfinity);
      continue;
    }
    const double limit = scale > 0 && std::isfinite(scale)
                             ? model.residual_limit * (2 * unit * scale + static_cast<double>(rows) * tiny)
                             : 0;
    for (Index column = 0; column < columns; ++column) {
      const auto error = [&](Index row) {
        return std::fabs(actual[row * columns + column] - expected[row * columns + column]);
      };
      double sum = 0;
      for (Index row = 0; row < rows; ++row) sum += error(row);
      for (Index row = 0; row < rows; ++row) {
        const bool is_large = error(row) * static_cast<double>(rows) >= sum && sum > 0 && std::isfinite(sum);
        limits[row * columns + column] = is_large ? limit * (error(row) / sum) : limit;
      }
    }
  }
  return allowed;
}

// The node whose identities apply: the last, where it reads the case's inputs and gives its results.
const Node* node_with_identities(const Graph& graph) {
  const Node& node = graph.nodes.back();
  const auto is_input = [&](ValueId value) { return std::ranges::count(graph.inputs, value) > 0; };
  const bool applies = op_of(node) != nullptr && op_of(node)->identities && graph.results == node.outputs &&
                       std::ranges::all_of(node.inputs, is_input);
  return applies ? &node : nullptr;
}

// Whether a right kernel's outputs may hold an infinity or a NaN.
bool may_leave_range(Trial& trial) {
  const std::unique_ptr<Estimate> estimate = oracle_estimate(trial, trial.forward());
  for (std::size_t i = 0; i < trial.outputs().size(); ++i) {
    const std::vector<bool> open = estimate->marked(Mark::convention, i);
    const std::vector<double> values = estimate->value(i).values();
    const std::vector<double> allowed = estimate->allowed(i, Estimate::Allowance::likely).values();
    for (std::size_t entry = 0; entry < values.size(); ++entry) {
      if (!open[entry] && !(std::fabs(values[entry]) + allowed[entry] <
                            largest_finite(trial.outputs()[i].dtype()) / kDecompositionHeadroom))
        return true;
    }
  }
  return false;
}

}  // namespace

Verdicts check_properties(Trial& trial) {
  const Graph& graph = trial.spec.graph;
  const Node* node = node_with_identities(graph);
  if (node == nullptr) {
    return trial.spec.checks.by_default ? Verdicts()
                                        : Verdicts{verdict_of(Status::skipped, trial.spec.op + " has no identities")};
  }
  Tensors inputs;
  for (const ValueId value : node->inputs)
    inputs.push_back(trial.inputs()[std::ranges::find(graph.inputs, value) - graph.inputs.begin()]);
  const Signature signature = signature_of(graph, *node);
  const DType dtype = signature.float_dtype();
  const RoundingModel& model = trial.spec.rounding;
  const std::optional<Bound> bound = trial.bound(trial.spec.checks.properties->tolerance);
  std::optional<bool> out_of_range;
  const auto may_overflow = [&] { return out_of_range ? *out_of_range : *(out_of_range = may_leave_range(trial)); };

  Verdicts verdicts;
  for (const Identity& identity :
       op_of(*node)->identities(signature, as_doubles(inputs), as_doubles(trial.outputs()))) {
    const bool is_explicit = bound && identity.is_reconstruction;
    Tensor allowed = is_explicit ? explicit_allowance(identity.expected, *bound)
                                 : residual_allowance(identity, model, dtype, may_overflow);
    const Tensor extra = explicit_allowance(
        identity.expected,
        {model.extra_rel, model.extra_abs + model.leniency.extra_rms * root_mean_square(identity.expected)});
    for (Index i = 0; i < allowed.count() && !is_explicit; ++i)
      allowed.entries<double>()[i] += extra.entries<double>()[i];
    CheckResult& verdict = verdicts.emplace_back(tally(identity.actual, identity.expected, allowed));
    if (is_failure(verdict.status)) verdict.excess = excess_of(identity.actual, identity.expected, allowed, dtype);
    verdict.tensor = identity.name;
    verdict.source = is_explicit ? "the op's identity"
                                 : fmt::format("the op's identity, residual ratio up to {}", model.residual_limit);
    verdict.resolution = resolution_of(identity.expected, allowed);
  }
  return verdicts;
}

}  // namespace opvet

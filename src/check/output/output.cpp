#include "check/output/output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check/expected/early_estimate.hpp"
#include "check/expected/expected_values.hpp"
#include "judge/compare/compare.hpp"

namespace opvet {
namespace {

ExpectedValues expected_outputs(Trial& trial) {
  const Computation& forward = trial.forward();
  const auto from_file = [&](const StoredCase& file) {
    std::vector<Expected> stored;
    for (const std::string& name : forward.graph.names_of(forward.graph.results))
      stored.push_back(rounded_values(stored_output(file, name, trial.outputs()[stored.size()].dtype())));
    return stored;
  };
  const auto from_baseline = [&] {
    std::vector<Expected> given;
    for (const Tensor& output : trial.run_baseline(forward)) given.push_back(rounded_values(output));
    return given;
  };
  const auto estimate = [&](const Tensors& stored) -> std::shared_ptr<Estimate> {
    SharedEstimate* shared = trial.setting.outputs_estimate;
    if (shared != nullptr) return shared->of_outputs(trial, stored);
    return estimate_of(trial, forward, trial.outputs(), stored);
  };
  return {trial, 0, {from_file, from_baseline, estimate}};
}

bool works_entry_by_entry(const Graph& graph) {
  return std::ranges::all_of(graph.nodes,
                             [](const Node& node) { return op_of(node) == nullptr || op_of(node)->is_entrywise; });
}

void require_baseline_dtypes(Trial& trial) {
  Tensors narrow;
  try {
    narrow = trial.run_baseline(trial.forward());
  } catch (const DeviceFailure&) {
    return;  // it may run only in a wider dtype
  }
  for (std::size_t i = 0; i < narrow.size(); ++i) {
    if (narrow[i]) trial.require_dtype_of_baseline(trial.outputs()[i], i, narrow[i].dtype());
  }
}

// Nothing else declares the dtypes of an own op that has only a reference file, and a file may be wider than the
// kernel's result. So a float result may have the file's dtype, one of the case's, or float32 beside a half type.
void require_stored_dtype(const Trial& trial, const std::string& name, DType dtype, DType stored) {
  const auto is_of_case = [&](DType given) { return given == dtype || (is_half(given) && dtype == DType::float32); };
  const bool fits = is_float(dtype)
                        ? is_float(stored) && (dtype == stored || is_of_case(trial.spec.dtype) ||
                                               std::ranges::any_of(trial.inputs(), is_of_case, &Tensor::dtype))
                        : is_minifloat(dtype) || !is_float(stored);
  if (fits) return;
  throw DeviceFailure(Fault::malformed,
                      fmt::format("{} gave {} as {}; the case is {}, and the reference file has {}", trial.spec.op,
                                  name, name_of(dtype), name_of(trial.spec.dtype), name_of(stored)));
}

}  // namespace

Verdicts check_output(Trial& trial) {
  const OutputOptions& options = *trial.spec.checks.output;
  const Computation& computation = trial.forward();
  const Tensors& actual = trial.outputs();
  if (!trial.has_oracle() && trial.has_baseline()) require_baseline_dtypes(trial);
  const ExpectedValues sources = expected_outputs(trial);
  std::vector<Expected> expected(actual.size());
  Tensors values(actual.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::vector<Expected> chosen = sources.of(i); !chosen.empty()) expected[i] = std::move(chosen[0]);
    values[i] = expected[i].values;
  }
  values = trial.aligned(std::move(values), as_doubles(actual));

  const bool has_only_file = sources.estimate().origin == Origin::none;
  const bool measures_ulp =
      trial.spec.checks.measures_ulp && trial.has_oracle() && works_entry_by_entry(*computation.oracle_graph());
  Verdicts verdicts;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const std::string& name = computation.result_name(i);
    if (std::ranges::count(options.ignore, name) > 0) continue;
    if (has_only_file && expected[i].rounded_in)
      require_stored_dtype(trial, name, actual[i].dtype(), *expected[i].rounded_in);
    expected[i].values = values[i];
    const Comparer compare{.estimate = sources.estimate(),
                           .result = i,
                           .dtype = actual[i].dtype(),
                           .bound = trial.bound(options.tolerance),
                           .max_ulp = trial.spec.rounding.max_ulp,
                           .measures_ulp = measures_ulp,
                           .tests_trend = true,
                           .leniency = trial.spec.rounding.leniency};
    verdicts.push_back(has_only_file && expected[i].origin == Origin::none
                           ? verdict_of(Status::skipped,
                                        "no expected values: give the op a reference file, a definition or --baseline")
                           : compare(actual[i], expected[i]).verdict);
    verdicts.back().tensor = name;
  }
  return verdicts;
}

}  // namespace opvet

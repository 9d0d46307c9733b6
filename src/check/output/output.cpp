#include "check/output/output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check/compare/compare.hpp"

namespace opvet {
namespace {

// From the baseline, else from the reference file; absent where neither has one.
std::vector<Expected> given_outputs(Trial& trial) {
  const Computation& computation = trial.forward();
  std::vector<Expected> given(computation.graph.results.size());
  if (trial.has_baseline()) {
    // The baseline of an op without an oracle is its estimate instead.
    const Tensors values = trial.has_oracle() ? trial.run_baseline(computation) : Tensors();
    for (std::size_t i = 0; i < values.size(); ++i)
      given[i] = rounded_values(values[i], "baseline " + trial.setting.baseline.name);
  } else if (trial.setting.reference != nullptr) {
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Tensor stored = find_tensor(trial.setting.reference->outputs, computation.result_name(i));
      if (stored) given[i] = rounded_values(stored, "reference file " + trial.spec.reference.filename().string());
    }
  }
  return given;
}

// Nothing declares the dtypes of a user's own op, so the baseline's in the same call are the expected ones.
void require_baseline_dtypes(Trial& trial) {
  Tensors narrow;
  try {
    narrow = trial.run_baseline(trial.forward());
  } catch (const DeviceFailure&) {
    return;  // it may run only in a wider dtype
  }
  for (std::size_t i = 0; i < narrow.size(); ++i) {
    const DType dtype = trial.outputs()[i].dtype();
    if (!narrow[i] || dtype == narrow[i].dtype() || (dtype == trial.spec.dtype && is_float(narrow[i].dtype())))
      continue;
    throw DeviceFailure(Fault::malformed,
                        fmt::format("{} gave {} as {}, and the baseline as {}", trial.spec.op,
                                    trial.forward().result_name(i), name_of(dtype), name_of(narrow[i].dtype())));
  }
}

// A file may be wider than the kernel's result, so that may also have a dtype of the case, or float32 beside a half
// type.
void require_stored_dtype(const Trial& trial, const std::string& name, DType dtype, DType stored) {
  const auto is_of_case = [&](DType given) { return given == dtype || (is_half(given) && dtype == DType::float32); };
  const bool fits = is_float(dtype)
                        ? is_float(stored) && (dtype == stored || is_of_case(trial.spec.dtype) ||
                                               std::ranges::any_of(trial.inputs(), is_of_case, &Tensor::dtype))
                        : !is_float(stored);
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
  std::vector<Expected> expected = given_outputs(trial);
  Tensors values(expected.size());
  std::ranges::transform(expected, values.begin(), &Expected::values);
  const bool has_estimate = trial.has_oracle() || trial.has_baseline();
  if (!trial.has_oracle() && trial.has_baseline()) require_baseline_dtypes(trial);

  const std::unique_ptr<Estimate> estimate = estimate_of(trial, computation, actual, values);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i].values && has_estimate) expected[i] = {values[i] = estimate->value(i), estimate->source};
  }
  values = trial.aligned(std::move(values), as_doubles(actual));

  Verdicts verdicts;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::ranges::count(options.ignore, computation.result_name(i)) > 0) continue;
    if (!has_estimate && expected[i].rounded_in) {
      require_stored_dtype(trial, computation.result_name(i), actual[i].dtype(), *expected[i].rounded_in);
    }
    expected[i].values = values[i];
    const Comparer compare{*estimate, i, actual[i].dtype(), trial.bound(options.tolerance)};
    verdicts.push_back(
        values[i] || has_estimate
            ? compare(actual[i], expected[i]).verdict
            : verdict_of(Status::skipped,
                         "no expected values: give the op a reference file, a definition or --baseline"));
    verdicts.back().tensor = computation.result_name(i);
  }
  return verdicts;
}

}  // namespace opvet

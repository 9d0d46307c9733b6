#include "check/guards/repeat_guards.hpp"

#include <algorithm>

#include "check/compare/compare.hpp"

namespace opvet {
namespace {

bool is_guarded(const Trial& trial) {
  return !trial.setting.tested.is_built_in && trial.setting.tested.recording == nullptr;
}

bool are_same_bits(const Tensors& a, const Tensors& b) { return std::ranges::equal(a, b, &Tensor::same_bits); }

Verdicts guard_failure(CheckResult verdict, const std::string& tensor, const std::string& what) {
  verdict.check = "guard";
  verdict.tensor = tensor;
  verdict.message = what + ": " + verdict.message;
  return {verdict};
}

// Without expected values, only a call with contiguous inputs shows a kernel that ignores strides.
std::optional<Computation> with_contiguous_inputs(const Trial& trial, const Computation& computation) {
  const bool is_packed =
      std::ranges::all_of(computation.inputs, [](const Tensor& input) { return input.layout() == Layout::contiguous; });
  if (is_packed || trial.has_oracle() || trial.has_baseline()) return std::nullopt;
  Computation packed = computation;
  for (Tensor& input : packed.inputs) input = input.with_layout(Layout::contiguous);
  return packed;
}

}  // namespace

Verdicts check_repeatable(Trial& trial, const Computation& computation, const Tensors& first) {
  if (!is_guarded(trial)) return {};
  // A race shows more often in more calls, so a cheap kernel is repeated twice.
  constexpr double kCheapWork = 1e8;
  std::unique_ptr<Estimate> estimate;
  for (int repeats = work_of(computation.graph) < kCheapWork ? 2 : 1; repeats > 0; --repeats) {
    const std::optional<Computation> packed = repeats == 1 ? with_contiguous_inputs(trial, computation) : std::nullopt;
    const Tensors again = trial.run(packed ? *packed : computation);
    if (are_same_bits(again, first)) continue;
    if (!estimate) estimate = estimate_of(trial, computation, first, first);
    const Tensors expected =
        computation.order == 0 ? trial.aligned(as_doubles(first), as_doubles(again)) : as_doubles(first);
    for (std::size_t i = 0; i < first.size(); ++i) {
      if (!first[i] || !again[i]) continue;
      const Comparer compare{*estimate, i, first[i].dtype(), trial.bound({})};
      const CheckResult verdict =
          compare(again[i], {expected[i], first[i].dtype(), Origin::own_kernel, "the first call"},
                  estimate->marked(Mark::tie, i))
              .verdict;
      if (is_failure(verdict.status))
        return guard_failure(verdict, computation.result_name(i),
                             packed ? "layout: contiguous inputs gave another result"
                                    : "unrepeatable: the same call gave another result");
    }
  }
  return {};
}

Verdicts check_not_stale(Trial& trial) {
  if (!is_guarded(trial) || !trial.has_oracle() || !trial.spec.checks.output) return {};
  // Halving keeps the inputs in every op's domain.
  Computation halved = trial.forward();
  for (Tensor& input : halved.inputs) {
    if (!is_float(input.dtype())) continue;
    std::vector<double> values = input.values();
    for (double& value : values) value /= 2;
    input = Tensor::from_values(input.dtype(), input.shape(), values).with_layout(input.layout());
  }
  if (are_same_bits(halved.inputs, trial.inputs())) return {};
  try {
    const Tensors results = trial.run(halved);
    if (!are_same_bits(results, trial.outputs())) return {};
    const std::unique_ptr<Estimate> before = oracle_estimate(trial, trial.forward());
    const std::unique_ptr<Estimate> after = oracle_estimate(trial, halved);
    for (std::size_t i = 0; i < results.size() && !trial.freedom; ++i) {
      const auto verdict_by = [&](Estimate& estimate) {
        return Comparer{estimate, i, results[i].dtype(), trial.bound(trial.spec.checks.output->tolerance)}(
                   results[i], estimated_values(estimate, i))
            .verdict;
      };
      const CheckResult verdict = verdict_by(*after);
      if (!is_failure(verdict.status) || is_failure(verdict_by(*before).status)) continue;
      return guard_failure(verdict, halved.result_name(i), "stale: a call with halved inputs gave the earlier result");
    }
  } catch (const DeviceFailure& failure) {
    // These inputs are not the case's, so only a fault that no input excuses counts.
    if (failure.fault != Fault::exception && failure.fault != Fault::unsupported) throw;
  }
  return {};
}

}  // namespace opvet

#include <algorithm>
#include <cmath>

#include "check/guards/repeat_guards.hpp"
#include "check/promises/promises.hpp"
#include "check/trial/cotangents.hpp"
#include "judge/compare/compare.hpp"

namespace opvet {
namespace {

// Atomics may add in one order for several calls.
constexpr int kRepeats = 5;

Verdicts repeat(Trial& trial, const Computation& computation, const Tensors& first) {
  for (int call = 0; call < kRepeats; ++call) {
    const Tensors again = run_like(trial, computation, first);
    for (std::size_t i = 0; i < first.size(); ++i) {
      const CheckResult verdict = compare_bits(again[i], first[i], "the first call");
      if (is_failure(verdict.status))
        return guard_failure(verdict, computation.result_name(i), Guard::irreproducible,
                             "the same call gave other bits");
    }
  }
  return {};
}

}  // namespace

CheckResult compare_bits(const Tensor& actual, const Tensor& expected, const std::string& source) {
  if (!actual || !expected)
    return actual || expected ? verdict_of(Status::failed, "only one of the calls gave it") : CheckResult();
  if (!same_shape(actual.shape(), expected.shape())) return verdict_on_other_shape(actual.shape(), expected.shape());
  if (actual.reshaped(expected.shape()).same_bits(expected)) return {};
  const Tensor got = actual.cast(DType::float64);
  Expected apart = rounded_values(expected);
  const std::string wide_example = tell_wide_integers_apart(actual, apart);
  const Tensor& wanted = apart.values;
  CheckResult verdict = tally(got, wanted, {DType::float64, got.shape()});
  verdict.source = source;
  verdict.message += wide_example;
  const auto has_same_sign = [](double a, double b) { return std::isnan(a) || std::signbit(a) == std::signbit(b); };
  if (is_failure(verdict.status) || std::ranges::equal(got.entries<double>(), wanted.entries<double>(), has_same_sign))
    return verdict;
  return verdict_of(Status::failed, "a zero has the other sign");
}

Verdicts check_reproducible(Trial& trial) {
  if (!trial.spec.contract.reproducible || trial.setting.tested.recording != nullptr) return {};
  Verdicts verdicts = repeat(trial, trial.forward(), trial.outputs());
  if (!verdicts.empty() || !trial.spec.checks.grad) return verdicts;
  const Places wrt = gradient_inputs(trial.spec);
  const Tensors cotangents = main_cotangents(trial);
  if (wrt.empty() || std::ranges::none_of(cotangents, &Tensor::operator bool)) return {};
  const Computation backward = differentiated(trial.forward(), cotangents, wrt);
  try {
    return repeat(trial, backward, trial.run(backward));
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::unsupported) throw;
    return {};  // the check `grad` has said so
  }
}

}  // namespace opvet

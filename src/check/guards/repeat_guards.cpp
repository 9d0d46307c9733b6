#include "check/guards/repeat_guards.hpp"

#include <algorithm>

#include "judge/compare/compare.hpp"

namespace opvet {
namespace {

// Without expected values, only a call with contiguous inputs shows a kernel that ignores strides.
std::optional<Computation> with_contiguous_inputs(const Trial& trial, const Computation& computation) {
  const bool is_packed =
      std::ranges::all_of(computation.inputs, [](const Tensor& input) { return input.layout() == Layout::contiguous; });
  if (is_packed || trial.has_oracle() || trial.has_baseline()) return std::nullopt;
  Computation contiguous = computation;
  contiguous.inputs = packed(computation.inputs);
  return contiguous;
}

bool are_equal(const Tensor& a, const Tensor& b) {
  return a.same_bits(b) || (a && b && a.shape() == b.shape() && a.values() == b.values());
}

}  // namespace

Verdicts guard_failure(CheckResult verdict, const std::string& tensor, Guard guard, const std::string& what) {
  verdict.check = "guard";
  verdict.tensor = tensor;
  verdict.guard = guard;
  verdict.message = std::string(name_of(guard)) + ": " + what + ": " + verdict.message;
  return {verdict};
}

Tensors run_like(const Trial& trial, const Computation& computation, const Tensors& first) {
  Tensors results = trial.run(computation);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] && first[i] && trial.is_float32_loss(results[i], first[i].dtype()))
      results[i] = results[i].cast(first[i].dtype());
  }
  return results;
}

Verdicts compare_calls(Trial& trial, const Computation& computation, const Tensors& first, const Tensors& again,
                       Guard guard, const std::string& what) {
  if (std::ranges::equal(again, first, are_equal)) return {};
  const std::unique_ptr<Estimate> estimate = estimate_of(trial, computation, first, first);
  const Tensors expected =
      computation.order == 0 ? trial.aligned(as_doubles(first), as_doubles(again)) : as_doubles(first);
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (!first[i] && !again[i]) continue;
    const Comparer compare{.estimate = *estimate,
                           .result = i,
                           .dtype = (first[i] ? first : again)[i].dtype(),
                           .bound = trial.bound({}),
                           .leniency = trial.spec.rounding.leniency};
    const CheckResult verdict =
        first[i] && again[i] ? compare(again[i], {expected[i], first[i].dtype(), Origin::own_kernel, "the first call"},
                                       estimate->marked(Mark::tie, i))
                                   .verdict
                             : verdict_of(Status::failed, "only one of the calls gave it");
    if (is_failure(verdict.status)) return guard_failure(verdict, computation.result_name(i), guard, what);
  }
  return {};
}

Verdicts check_repeatable(Trial& trial, const Computation& computation, const Tensors& first) {
  if (!trial.is_guarded()) return {};
  // A race shows more often in more calls, so a cheap kernel is repeated twice.
  constexpr double kCheapWork = 1e8;
  Verdicts verdicts;
  for (int repeats = work_of(computation.graph) < kCheapWork ? 2 : 1; repeats > 0 && verdicts.empty(); --repeats) {
    const std::optional<Computation> packed = repeats == 1 ? with_contiguous_inputs(trial, computation) : std::nullopt;
    verdicts = compare_calls(trial, computation, first, run_like(trial, packed ? *packed : computation, first),
                             packed ? Guard::layout : Guard::unrepeatable,
                             packed ? "contiguous inputs gave another result" : "the same call gave another result");
  }
  return verdicts;
}

Verdicts check_still_repeatable(Trial& trial, const Computation& computation, const Tensors& first) {
  if (!trial.is_guarded()) return {};
  return compare_calls(trial, computation, first, run_like(trial, computation, first), Guard::unrepeatable,
                       "the same call gave another result after others");
}

}  // namespace opvet

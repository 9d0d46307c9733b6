// The check `output` of a large case, with its guard.
#include "check/expected/expected_values.hpp"
#include "check/guards/repeat_guards.hpp"
#include "check/guards/stale_guards.hpp"
#include "check/tiles/tiled_check.hpp"

namespace opvet {
namespace {

Computation with_halved_inputs(Computation computation) {
  for (Tensor& input : computation.inputs) input = scaled(input, 0.5);
  return computation;
}

// These inputs are not the case's, so only a fault that no input excuses counts. Empty where the kernel refuses them.
Tensors results_for_halved_inputs(Trial& trial) {
  try {
    return run_like(trial, with_halved_inputs(trial.forward()), trial.outputs());
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::exception && failure.fault != Fault::unsupported) throw;
    return {};
  }
}

Places results_that_ignore_halving(Trial& trial) {
  const Tensors second = results_for_halved_inputs(trial);
  Places repeated;
  for (std::size_t i = 0; i < second.size(); ++i) {
    if (is_float(second[i].dtype()) && second[i].same_bits(trial.outputs()[i])) repeated.push_back(i);
  }
  return repeated;
}

// Such a result is stale if a new worker gives another. Where none can be had, it is stale if it is wrong.
Verdicts check_not_stale(Trial& trial, const Tiling& tiling, const Places& repeated) {
  if (repeated.empty()) return {};
  const Tensors& first = trial.outputs();
  const Computation halved = with_halved_inputs(trial.forward());
  const bool is_new = trial.device().restart();
  const Tensors fresh = is_new ? results_for_halved_inputs(trial) : Tensors();
  for (const std::size_t i : repeated) {
    const auto is_wrong = [&](const Tensors& results) {
      Tensors only(results.size());
      only[i] = results[i];
      TiledComputation tiled = tiles_of(trial, halved, tiling);
      return is_failure(judge_in_tiles(trial, tiled, only, trial.bound({})).verdicts[i].status);
    };
    const bool is_stale = is_new ? !fresh.empty() && !fresh[i].same_bits(first[i])
                                 : is_wrong(first) && definition_holds(trial, halved, is_wrong);
    if (!is_stale) continue;
    return guard_failure(verdict_of(Status::failed, is_new ? "a new worker gave another" : "it is wrong for those"),
                         halved.result_name(i), Guard::stale, "a call with halved inputs gave the earlier result");
  }
  return {};
}

}  // namespace

std::optional<Verdicts> check_large_output(Trial& trial) {
  const std::optional<Tiling> tiling = may_judge_in_tiles(trial) ? tiling_of(trial, trial.forward()) : std::nullopt;
  if (!tiling) return std::nullopt;
  const OutputOptions& options = *trial.spec.checks.output;
  const Computation& forward = trial.forward();
  Tensors actual = trial.outputs();
  Tensors stored(actual.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (const StoredCase* file = reference_in_force(trial))
      stored[i] = stored_output(*file, forward.result_name(i), actual[i].dtype());
    if (std::ranges::count(options.ignore, forward.result_name(i)) > 0) actual[i] = {};
  }
  Places repeated;
  TiledComputation tiled = tiles_of(trial, forward, *tiling);
  const TiledVerdicts found = judge_beside_guard(
      trial, forward, actual,
      [&] { return judge_in_tiles(trial, tiled, actual, trial.bound(options.tolerance), {}, stored); },
      [&] { repeated = results_that_ignore_halving(trial); });
  if (needs_usual_check(trial, *tiling, found)) return std::nullopt;
  Verdicts verdicts;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i]) verdicts.emplace_back(found.verdicts[i]).tensor = forward.result_name(i);
  }
  std::ranges::move(check_not_stale(trial, *tiling, repeated), std::back_inserter(verdicts));
  trial.is_judged_in_tiles = true;
  return verdicts;
}

}  // namespace opvet

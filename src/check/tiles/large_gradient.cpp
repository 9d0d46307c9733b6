// The check `grad` of a large case, with its guard.
#include "base/thread_pool.hpp"
#include "check/expected/expected_values.hpp"
#include "check/gradient/cost.hpp"
#include "check/gradient/missing.hpp"
#include "check/guards/repeat_guards.hpp"
#include "check/tiles/tile_ties.hpp"
#include "check/tiles/tiled_check.hpp"
#include "check/trial/cotangents.hpp"

namespace opvet {
namespace {

constexpr Index kEntriesOfComparedBlock = Index{1} << 20;  // one thread's share at a time

bool is_negative_of(const Tensor& a, const Tensor& b) {
  if (!a || !b || a.type() != b.type()) return !a && !b;
  const Tensor flat = a.reshaped({a.count()});
  const Index blocks = (a.count() + kEntriesOfComparedBlock - 1) / kEntriesOfComparedBlock;
  std::atomic<bool> differs = false;
  const auto compare_block = [&](std::size_t block) {
    const Index start = static_cast<Index>(block) * kEntriesOfComparedBlock;
    std::vector<double> others;
    const auto run_differs = [&](std::span<const double> values, Index first) {
      others.resize(values.size());
      b.read(start + first, others);
      return !std::ranges::equal(values, others, [](double x, double y) { return x == -y; });
    };
    if (part_of(flat, {{start}, {std::min(kEntriesOfComparedBlock, a.count() - start)}}).any_run(run_differs))
      differs = true;
  };
  parallel_for(blocks, blocks, compare_block, [&] { return differs.load(); });
  return !differs;
}

// A gradient is linear in its cotangents. Empty where a call with negated ones gives just the negated gradients, and
// else the gradients that it stands for.
Tensors other_gradients(Trial& trial, const Computation& computation, const Tensors& first) {
  Computation negated = computation;
  for (Tensor& cotangent : std::span(negated.inputs).subspan(trial.inputs().size())) cotangent = scaled(cotangent, -1);
  Tensors second = trial.run(negated);
  if (std::ranges::equal(second, first, is_negative_of)) return {};
  for (Tensor& gradient : second) gradient = scaled(gradient, -1);
  return second;
}

// The gradients for one set of cotangents.
struct LargeGradient {
  LargeGradient(Trial& trial, const Tensors& cotangents)
      : trial(trial),
        cotangents(cotangents),
        wrt(gradient_inputs(trial.spec)),
        computation(differentiated(trial.forward(), cotangents, wrt)),
        tiling(tiling_of(trial, computation)) {}

  const std::string& name_of_input(std::size_t i) const { return trial.spec.inputs[wrt[i]].name; }

  Tensors run() const { return run_gradient(trial, computation); }

  TiledVerdicts judge(const Tensors& gradients, const Tensors& stored = {}) {
    TiledComputation tiled = tiles_of(trial, computation, tiling.value());
    return judge(tiled, gradients, stored);
  }

  TiledVerdicts judge(TiledComputation& tiled, const Tensors& gradients, const Tensors& stored = {}) {
    return judge_in_tiles(trial, tiled, gradients, trial.bound(trial.spec.checks.grad->tolerance), {wrt, &doubts},
                          stored);
  }

  Trial& trial;
  Tensors cotangents;
  Places wrt;
  Computation computation;
  std::optional<Tiling> tiling;
  DoubtfulTies doubts;
};

// The earlier ones come first, and count only where they have a source.
void merge_into(Verdicts& later, const Verdicts& earlier, const Tensors& sources) {
  for (std::size_t i = 0; i < later.size(); ++i) {
    if (!sources[i]) continue;
    MergedVerdict merged;
    merged.add(earlier[i]);
    merged.add(later[i]);
    later[i] = merged.result();
  }
}

// Adds the verdicts of the reference file, whose cotangents these must be.
void compare_with_file(LargeGradient& gradient, Tensors actual, const StoredCase& file, Verdicts& verdicts) {
  Tensors stored;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!stored.emplace_back(find_tensor(file.grads, gradient.name_of_input(i)))) actual[i] = {};
  }
  merge_into(verdicts, gradient.judge(actual, stored).verdicts, actual);
}

// A file's cotangents may be all ones, which hide faults, so they then get a run of their own. False where that cannot
// be judged in tiles.
bool add_verdicts_of_file(LargeGradient& main, const Tensors& first, Verdicts& verdicts) {
  const StoredCase* file = reference_in_force(main.trial);
  if (file == nullptr || file->grads.empty()) return true;
  const Tensors cotangents = stored_cotangents(main.trial, file);
  if (std::ranges::equal(cotangents, main.cotangents, &Tensor::same_bits)) {
    compare_with_file(main, first, *file, verdicts);
    return true;
  }
  LargeGradient own(main.trial, cotangents);
  if (!own.tiling) return false;
  const Tensors actual = main.trial.run(own.computation);
  Verdicts more = own.judge(actual).verdicts;
  compare_with_file(own, actual, *file, more);
  judge_doubtful_ties(own.trial, cotangents, own.wrt, actual, own.doubts, more);
  merge_into(verdicts, more, actual);
  return true;
}

Verdicts named_gradient_verdicts(LargeGradient& gradient, const Tensors& actual, const Verdicts& found) {
  Verdicts verdicts;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto reference_has_one = [&] {
      const Tensor& input = gradient.trial.inputs()[gradient.wrt[i]];
      Tensors zeros(actual.size());
      zeros[i] = {input.dtype(), input.shape()};
      return gradient.judge(zeros).verdicts[i].status != Status::passed;
    };
    const std::optional<CheckResult> verdict =
        actual[i] ? found[i] : verdict_on_missing_gradient(gradient.trial, actual, reference_has_one);
    if (verdict) verdicts.emplace_back(*verdict).tensor = gradient.name_of_input(i);
  }
  return verdicts;
}

}  // namespace

std::optional<Verdicts> check_large_gradient(Trial& trial) {
  if (!may_judge_in_tiles(trial) || trial.spec.checks.grad->asks_for_differences() || should_defer_oracle(trial) ||
      gradient_inputs(trial.spec).empty())
    return std::nullopt;
  const Tensors cotangents = main_cotangents(trial);
  if (std::ranges::none_of(cotangents, &Tensor::operator bool)) return std::nullopt;
  LargeGradient gradient(trial, cotangents);
  if (!gradient.tiling) return std::nullopt;

  TiledComputation tiled = tiles_of(trial, gradient.computation, *gradient.tiling);
  Tensors first;
  share_beside_call(tiled, [&] { first = gradient.run(); });
  Tensors second;
  TiledVerdicts found = judge_beside_guard(
      trial, gradient.computation, first, [&] { return gradient.judge(tiled, first); },
      [&] { second = other_gradients(trial, gradient.computation, first); });
  if (needs_usual_check(trial, *gradient.tiling, found)) return std::nullopt;
  judge_doubtful_ties(trial, cotangents, gradient.wrt, first, gradient.doubts, found.verdicts);
  if (!add_verdicts_of_file(gradient, first, found.verdicts)) return std::nullopt;

  Verdicts verdicts = named_gradient_verdicts(gradient, first, found.verdicts);
  if (second.empty() || has_failure(verdicts)) return verdicts;
  const Verdicts again = gradient.judge(second).verdicts;
  const auto wrong = std::ranges::find_if(again, is_failure, &CheckResult::status);
  if (wrong != again.end())
    verdicts.push_back(guard_failure(*wrong, gradient.name_of_input(wrong - again.begin()), Guard::stale,
                                     "a call with negated cotangents gave a wrong gradient")[0]);
  return verdicts;
}

}  // namespace opvet

#include "check/tiles/large_case.hpp"

#include "base/thread_pool.hpp"
#include "check/gradient/cost.hpp"
#include "check/gradient/missing.hpp"
#include "check/guards/repeat_guards.hpp"
#include "check/guards/stale_guards.hpp"
#include "check/tiles/tile_ties.hpp"
#include "check/trial/cotangents.hpp"
#include "check/trial/variables.hpp"
#include "graph/decisions.hpp"
#include "judge/tiles/tile_judge.hpp"

namespace opvet {
namespace {

// Below both, the oracle of whole tensors is affordable, and it has more checks and guards.
constexpr Index kLeastEntriesOfLargeValue = Index{1} << 21;
constexpr double kLeastWorkOfLargeCase = 3e8;
// Up to so many entries, the usual check takes over where tiles may misjudge.
constexpr double kMostEntriesOfSecondOpinion = 0x1p24;
// A second call holds its tensors beside those of the first.
constexpr std::size_t kMostBytesForSecondCall = std::size_t{2} << 30;

bool needs_whole_tensors(const Graph& graph, const Node& node) {
  const Op* op = op_of(node);
  if (op == nullptr) return false;
  const Signature signature = signature_of(graph, node);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (signature.has(i) && op->needs_of(signature, i).read >= Structure::symmetric) return true;
  }
  return op->identities || has_free_vectors(node);
}

bool allows_tiles(const Case& spec) {
  if (spec.is_user_op && !spec.definition) return false;
  const Graph& graph = spec.graph_with_rules();
  return std::ranges::none_of(graph.nodes, [&](const Node& node) { return needs_whole_tensors(graph, node); });
}

// Tiles stand in for the oracle, and for no other source of expected values.
bool may_judge_in_tiles(const Trial& trial) {
  return !trial.has_baseline() && trial.setting.reference == nullptr &&
         (trial.setting.counts_as_large ? allows_tiles(trial.spec) : suits_tiles(trial.spec));
}

std::optional<Tiling> tiling_of(const Trial& trial, const Computation& computation) {
  return Tiling::create(*computation.oracle_graph(), trial.spec.rounding);
}

TiledVerdicts judge_in_tiles(Trial& trial, const Computation& computation, const Tiling& tiling, const Tensors& actual,
                             std::optional<Bound> bound, const TieNotes& ties = {}) {
  try {
    return judge_tiles(computation, tiling, actual, setting_of_tiles(trial), trial.setting.watcher, bound, ties);
  } catch (const Interrupted&) {
    throw DeviceFailure(Fault::crash, "interrupted");
  }
}

// Only the whole model knows the members of a tie that spans tiles, and how far a long sum in order may drift.
bool needs_usual_check(Trial& trial, const Tiling& tiling, const TiledVerdicts& found) {
  return (found.has_shared_tie || (tiling.has_split_sums && has_failure(found.verdicts))) &&
         entries_of(trial.forward().graph) <= kMostEntriesOfSecondOpinion;
}

// The worker makes the guard's call while this process judges the first one.
TiledVerdicts judge_beside_guard(Trial& trial, const Computation& computation, const Tensors& first,
                                 const std::function<TiledVerdicts()>& judge, const std::function<void()>& guard) {
  std::size_t bytes = 0;
  for (const Tensors* tensors : {&computation.inputs, &first}) {
    for (const Tensor& tensor : *tensors) bytes += tensor.bytes().size();
  }
  TiledVerdicts found;
  const std::size_t tasks = trial.is_guarded() && bytes <= kMostBytesForSecondCall ? 2 : 1;
  parallel_for(tasks, tasks, [&](std::size_t task) {
    if (task == 0) {
      found = judge();
    } else {
      guard();
    }
  });
  return found;
}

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
      return is_failure(judge_in_tiles(trial, halved, tiling, only, trial.bound({})).verdicts[i].status);
    };
    const bool is_stale = is_new ? !fresh.empty() && !fresh[i].same_bits(first[i])
                                 : is_wrong(first) && definition_holds(trial, halved, is_wrong);
    if (!is_stale) continue;
    return guard_failure(verdict_of(Status::failed, is_new ? "a new worker gave another" : "it is wrong for those"),
                         halved.result_name(i), Guard::stale, "a call with halved inputs gave the earlier result");
  }
  return {};
}

bool is_negative_of(const Tensor& a, const Tensor& b) {
  if (!a || !b || a.type() != b.type()) return !a && !b;
  std::vector<double> others;
  return !a.any_run([&](std::span<const double> values, Index first) {
    others.resize(values.size());
    b.read(first, others);
    return !std::ranges::equal(values, others, [](double x, double y) { return x == -y; });
  });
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

}  // namespace

OracleSetting setting_of_tiles(Trial& trial) {
  OracleSetting setting = oracle_setting(trial);
  const Graph& forward = *trial.forward().oracle_graph();
  if (has_decisions(forward)) setting.shown = decisions_in(forward, trial.outputs());
  return setting;
}

bool suits_tiles(const Case& spec) {
  if (!allows_tiles(spec)) return false;
  const Graph& graph = spec.graph_with_rules();
  const auto is_large = [](const Value& value) { return count_of(value.type->shape) >= kLeastEntriesOfLargeValue; };
  return std::ranges::any_of(graph.values, is_large) || work_of(graph) >= kLeastWorkOfLargeCase;
}

bool is_all_in_tiles(const Case& spec) {
  const Checks& checks = spec.checks;
  Graph graph = spec.graph_with_rules();
  if (!suits_tiles(spec) || checks.jvp || checks.hessian || checks.third_order || !Tiling::create(graph, spec.rounding))
    return false;
  if (!checks.grad) return true;
  ValueIds of;
  ValueIds cotangents;
  ValueIds wrt;
  for (const ValueId result : graph.results) {
    if (is_float(graph.type_of(result).dtype))
      cotangents.push_back(graph.add_input("d", graph.type_of(of.emplace_back(result))));
  }
  for (const std::size_t place : gradient_inputs(spec)) wrt.push_back(graph.inputs[place]);
  if (of.empty() || wrt.empty()) return true;
  graph.results = graph.add_gradient(of, cotangents, wrt);
  return !checks.grad->asks_for_differences() && Tiling::create(graph, spec.rounding);
}

std::optional<Verdicts> check_large_output(Trial& trial) {
  const std::optional<Tiling> tiling = may_judge_in_tiles(trial) ? tiling_of(trial, trial.forward()) : std::nullopt;
  if (!tiling) return std::nullopt;
  const OutputOptions& options = *trial.spec.checks.output;
  const Computation& forward = trial.forward();
  Tensors actual = trial.outputs();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::ranges::count(options.ignore, forward.result_name(i)) > 0) actual[i] = {};
  }
  Places repeated;
  const TiledVerdicts found = judge_beside_guard(
      trial, forward, actual,
      [&] { return judge_in_tiles(trial, forward, *tiling, actual, trial.bound(options.tolerance)); },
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

std::optional<Verdicts> check_large_gradient(Trial& trial) {
  const GradOptions& options = *trial.spec.checks.grad;
  if (!may_judge_in_tiles(trial) || options.asks_for_differences() || should_defer_oracle(trial)) return std::nullopt;
  const Places wrt = gradient_inputs(trial.spec);
  const Tensors cotangents = main_cotangents(trial);
  if (wrt.empty() || std::ranges::none_of(cotangents, &Tensor::operator bool)) return std::nullopt;
  const Computation computation = differentiated(trial.forward(), cotangents, wrt);
  const std::optional<Tiling> tiling = tiling_of(trial, computation);
  if (!tiling) return std::nullopt;

  DoubtfulTies doubts;
  const auto judge = [&](const Tensors& gradients) {
    return judge_in_tiles(trial, computation, *tiling, gradients, trial.bound(options.tolerance), {wrt, &doubts});
  };
  const Tensors first = trial.run(computation);
  Tensors second;
  TiledVerdicts found = judge_beside_guard(
      trial, computation, first, [&] { return judge(first); },
      [&] { second = other_gradients(trial, computation, first); });
  if (needs_usual_check(trial, *tiling, found)) return std::nullopt;
  judge_doubtful_ties(trial, cotangents, wrt, first, doubts, found.verdicts);

  const auto name_of_input = [&](std::size_t i) { return trial.spec.inputs[wrt[i]].name; };
  Verdicts verdicts;
  for (std::size_t i = 0; i < wrt.size(); ++i) {
    const auto reference_has_one = [&] {
      Tensors zeros(wrt.size());
      zeros[i] = {trial.inputs()[wrt[i]].dtype(), trial.inputs()[wrt[i]].shape()};
      return judge(zeros).verdicts[i].status != Status::passed;
    };
    const std::optional<CheckResult> verdict =
        first[i] ? found.verdicts[i] : verdict_on_missing_gradient(trial, first, reference_has_one);
    if (verdict) verdicts.emplace_back(*verdict).tensor = name_of_input(i);
  }
  if (second.empty() || has_failure(verdicts)) return verdicts;
  const Verdicts again = judge(second).verdicts;
  const auto wrong = std::ranges::find_if(again, is_failure, &CheckResult::status);
  if (wrong != again.end())
    verdicts.push_back(guard_failure(*wrong, name_of_input(wrong - again.begin()), Guard::stale,
                                     "a call with negated cotangents gave a wrong gradient")[0]);
  return verdicts;
}

}  // namespace opvet

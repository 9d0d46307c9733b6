#include "check/tiles/large_case.hpp"

#include "base/thread_pool.hpp"
#include "check/expected/expected_values.hpp"
#include "check/tiles/tiled_check.hpp"
#include "check/trial/cotangents.hpp"
#include "graph/decisions.hpp"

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

bool has_formula(const Case& spec) { return !spec.is_user_op || spec.definition; }

bool allows_tiles(const Case& spec) {
  const Graph& graph = spec.graph_with_rules();
  return has_formula(spec) &&
         std::ranges::none_of(graph.nodes, [&](const Node& node) { return needs_whole_tensors(graph, node); });
}

template <class Work>
auto unless_interrupted(Work work) {
  try {
    return work();
  } catch (const Interrupted&) {
    throw DeviceFailure(Fault::crash, "interrupted");
  }
}

void side_by_side(const std::function<void()>& first, const std::function<void()>& second) {
  parallel_for(2, 2, [&](std::size_t task) { (task == 0 ? first : second)(); });
}

}  // namespace

OracleSetting setting_of_tiles(Trial& trial) {
  OracleSetting setting = oracle_setting(trial);
  const Graph& forward = *trial.forward().oracle_graph();
  if (has_decisions(forward)) setting.shown = decisions_in(forward, trial.outputs());
  return setting;
}

bool suits_tiles(const Case& spec) {
  if (!has_formula(spec)) return false;
  const Graph& graph = spec.graph_with_rules();
  const auto is_large = [](const Value& value) { return count_of(value.type->shape) >= kLeastEntriesOfLargeValue; };
  return (std::ranges::any_of(graph.values, is_large) || work_of(graph) >= kLeastWorkOfLargeCase) && allows_tiles(spec);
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

std::optional<Tiling> tiling_of(const Trial& trial, const Computation& computation) {
  return Tiling::create(*computation.oracle_graph(), trial.spec.rounding);
}

bool may_judge_in_tiles(const Trial& trial) {
  return !trial.has_baseline() && (trial.setting.counts_as_large ? allows_tiles(trial.spec) : suits_tiles(trial.spec));
}

TiledComputation tiles_of(Trial& trial, const Computation& computation, const Tiling& tiling) {
  return {computation, tiling, setting_of_tiles(trial), trial.setting.watcher};
}

void share_beside_call(TiledComputation& tiled, const std::function<void()>& call) {
  const std::vector<TilePlan>& plans = tiled.tiling().plans;
  if (std::ranges::all_of(plans, [](const TilePlan& plan) { return plan.shared.empty(); })) return call();
  side_by_side(call, [&] {
    for (const TilePlan& plan : plans) unless_interrupted([&] { tiled.share(plan, SharedErrors::bounded); });
  });
}

TiledVerdicts judge_in_tiles(Trial& trial, TiledComputation& tiled, const Tensors& actual, std::optional<Bound> bound,
                             const TieNotes& ties, const Tensors& stored) {
  return unless_interrupted([&] {
    return judge_tiles(tiled, actual, bound, ties, {stored, source_of_reference_file(trial)});
  });
}

bool needs_usual_check(Trial& trial, const Tiling& tiling, const TiledVerdicts& found) {
  return (found.has_shared_tie || (tiling.has_split_sums && has_failure(found.verdicts))) &&
         entries_of(trial.forward().graph) <= kMostEntriesOfSecondOpinion;
}

TiledVerdicts judge_beside_guard(Trial& trial, const Computation& computation, const Tensors& first,
                                 const std::function<TiledVerdicts()>& judge, const std::function<void()>& guard) {
  std::size_t bytes = 0;
  for (const Tensors* tensors : {&computation.inputs, &first}) {
    for (const Tensor& tensor : *tensors) bytes += tensor.bytes().size();
  }
  if (!trial.is_guarded() || bytes > kMostBytesForSecondCall) return judge();
  TiledVerdicts found;
  side_by_side([&] { found = judge(); }, guard);
  return found;
}

}  // namespace opvet

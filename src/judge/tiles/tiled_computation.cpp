#include "judge/tiles/tiled_computation.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/thread_pool.hpp"
#include "graph/lower.hpp"
#include "judge/tiles/row_errors.hpp"
#include "rounding/allowances.hpp"

namespace opvet {
namespace {

// Where the ops allow no smaller tiles, these still take far less memory than the whole oracle of a large case.
constexpr double kMostExcessOfTile = 8;
// The terms of a longer sum, and the steps that lead to them, do not fit one tile.
constexpr Index kLeastTermsOfSplitSum = Index{1} << 19;
// They give half of the whole σ, which a right kernel seldom needs more of.
constexpr int kSamplesOfScreenedShares = 4;

// Absent unless the value comes from integer constants alone.
Tensor fixed_integers(Graph graph, ValueId value) {
  graph.results = {value};
  graph = pruned(std::move(graph));
  const auto varies = [&](ValueId input) {
    return input != kAbsent &&
           (!is_integral(graph.type_of(input).dtype) || std::ranges::count(graph.inputs, input) > 0);
  };
  if (varies(value) ||
      std::ranges::any_of(graph.nodes, [&](const Node& node) { return std::ranges::any_of(node.inputs, varies); }))
    return {};
  graph.inputs.clear();
  graph.is_lowered_to_oracles = true;
  return evaluate_exactly(graph, {})[0];
}

void leave_out_reshapes(Tiling& tiling) {
  Graph& graph = tiling.lowered;
  tiling.source_of_input.resize(graph.inputs.size());
  std::iota(tiling.source_of_input.begin(), tiling.source_of_input.end(), 0);
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    const auto input = node.op == "reshape" ? std::ranges::find(graph.inputs, node.inputs[0]) : graph.inputs.end();
    if (input == graph.inputs.end()) {
      kept.push_back(std::move(node));
      continue;
    }
    tiling.source_of_input.push_back(tiling.source_of_input[input - graph.inputs.begin()]);
    graph.inputs.push_back(node.outputs[0]);
  }
  graph.nodes = std::move(kept);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op == "reshape") std::ranges::replace(graph.results, node->outputs[0], node->inputs[0]);
  }
}

double entries_of_largest_tile(const Tiling& tiling) {
  double most = 0;
  for (const TilePlan& plan : tiling.plans) most = std::max(most, plan.most_entries());
  return most;
}

std::optional<Tiling> tiling_of_lowered(Graph lowered, double most_entries) {
  Tiling tiling{std::move(lowered)};
  leave_out_reshapes(tiling);
  ValueIds values;
  for (const ValueId result : tiling.lowered.results) {
    if (std::ranges::count(values, result) == 0 && count_of(tiling.lowered.type_of(result).shape) > 0)
      values.push_back(result);
  }
  tiling.plans = plan_tiles(tiling.lowered, values, most_entries);
  if (entries_of_largest_tile(tiling) > kMostExcessOfTile * kMostEntriesOfTile) return std::nullopt;
  return tiling;
}

// Shared sums lose that some errors cancel, so rows stay whole where their tiles are small enough.
std::optional<Tiling> tiling_with_small_rows(const Graph& lowered, double most_entries) {
  std::optional<Tiling> tiling = tiling_of_lowered(lowered, most_entries);
  if (std::ranges::count(lowered.nodes, "_errors_of_row", &Node::op) == 0 ||
      (tiling && entries_of_largest_tile(*tiling) <= most_entries))
    return tiling;
  std::optional<Tiling> shared = tiling_of_lowered(pruned(with_shared_errors_of_rows(lowered)), most_entries);
  return !tiling || (shared && entries_of_largest_tile(*shared) < entries_of_largest_tile(*tiling)) ? shared : tiling;
}

}  // namespace

std::optional<Tiling> Tiling::create(const Graph& graph, const RoundingModel& model, double most_entries) {
  const Graph given = lower_to_oracles(graph, model);
  const Graph lowered = with_offsets_in_rows(given, [&](ValueId value) { return fixed_integers(given, value); });
  if (std::optional<Tiling> tiling = tiling_with_small_rows(lowered, most_entries)) return tiling;
  std::optional<Tiling> tiling =
      tiling_with_small_rows(with_sums_in_two_steps(lowered, kLeastTermsOfSplitSum), most_entries);
  if (tiling) tiling->has_split_sums = true;
  return tiling;
}

TiledComputation::TiledComputation(const Computation& computation, const Tiling& tiling, const OracleSetting& setting,
                                   const Watcher& watcher)
    : computation_(computation),
      tiling_(tiling),
      setting_(setting),
      watcher_(watcher),
      screening_model_(setting.model),
      is_positive_(positive_values(tiling.lowered)) {
  const Graph& graph = tiling.lowered;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    tensors_[graph.inputs[i]] =
        computation.inputs[tiling.source_of_input[i]].reshaped(graph.type_of(graph.inputs[i]).shape);
  for (const Node& node : graph.nodes) {
    if (node.kind == NodeKind::constant) tensors_[node.outputs[0]] = node.constant;
  }
  screening_model_.screened_unit = 1;
  for (const ValueId result : graph.results) {
    const DType dtype = graph.type_of(result).dtype;
    screening_model_.screened_unit =
        std::min(*screening_model_.screened_unit, is_float(dtype) ? unit_roundoff(dtype) : 0);
  }
}

void TiledComputation::for_each_tile(Index count, const std::function<void(Index)>& work) const {
  parallel_for(
      count, count,
      [&](std::size_t number) {
        work(static_cast<Index>(number));
        if (watcher_.on_progress)
          watcher_.on_progress(
              fmt::format("{}, tile {} of {}", computation_.order == 0 ? "output" : "grad", number + 1, count));
      },
      watcher_.is_interrupted);
  if (watcher_.is_interrupted && watcher_.is_interrupted()) throw Interrupted();
}

void TiledComputation::share(const TilePlan& plan, SharedErrors errors) {
  for (const TilePlan& inner : plan.shared) {
    const auto is_known = [&](ValueId value) { return shared_.contains(value) && shared_.at(value).errors >= errors; };
    if (std::ranges::all_of(inner.values, is_known)) continue;
    share(inner, errors);
    for (const ValueId value : inner.values)
      shared_[value] = {{DType::float64, inner.shape}, {DType::float64, inner.shape}, errors};
    for_each_tile(inner.tile_count(), [&](Index number) { share_tile(inner, inner.tile(number), errors); });
  }
}

void TiledComputation::put_shared(ValueId value, const Box& box, const Tensor& exact, const Tensor& deviation) {
  Shared& shared = shared_.at(value);
  put_part(shared.value, box, exact);
  put_part(shared.deviation, box, deviation);
}

void TiledComputation::share_tile(const TilePlan& plan, const Box& box, SharedErrors errors) {
  const bool is_complete = errors == SharedErrors::complete;
  const auto [part, bounded] =
      is_complete ? BoundedTile{tile(plan, box)} : bounded_tile(plan, box, errors == SharedErrors::bounded);
  if (errors == SharedErrors::bounded && bounded) {
    for (std::size_t i = 0; i < plan.values.size(); ++i)
      put_shared(plan.values[i], box, (*bounded)[i].exact, (*bounded)[i].least_deviation);
    return;
  }
  const int samples = is_complete ? Oracle::kSamples : errors == SharedErrors::screened ? kSamplesOfScreenedShares : 1;
  const std::unique_ptr<Oracle> oracle =
      is_complete ? Oracle::create(part.computation.graph, part.computation.inputs, setting_.model, setting_.noise)
                  : screening_oracle(part);
  for (int sample = 0; sample < samples; ++sample) oracle->add_sample();
  const auto ties = is_complete ? oracle->marked(Mark::tie) : std::vector<std::vector<bool>>();
  for (std::size_t i = 0; i < plan.values.size(); ++i) {
    Tensor deviation =
        is_complete ? scaled(oracle->spread(i), 1 / std::sqrt(Oracle::kSamples)) : oracle->least_deviation(i);
    for (std::size_t entry = 0; is_complete && entry < ties[i].size(); ++entry) {
      if (!ties[i][entry]) continue;
      deviation.entries<double>()[entry] = kInfinity;
      has_shared_tie_ = true;
    }
    put_shared(plan.values[i], box, oracle->values()[i], deviation);
  }
}

const Tensor& TiledComputation::whole_of(ValueId source) const {
  return tensors_.contains(source) ? tensors_.at(source) : shared_.at(source).value;
}

// A later look at a shared value changes only its last bits.
ValueRange TiledComputation::whole_range_of(ValueId source) const {
  const std::lock_guard lock(mutex_of_ranges_);
  const auto [found, is_new] = ranges_.try_emplace(source);
  return is_new ? found->second = range_of(whole_of(source)) : found->second;
}

Tile TiledComputation::tile_within(const TilePlan& plan, const Box& box, const KeyAxis::Blocks* blocks) const {
  const auto shape_of = [&](ValueId value) {
    Shape shape = plan.graph.box_of(value, box).size;
    return blocks != nullptr ? plan.keys->kept_shape(value, std::move(shape), *blocks) : shape;
  };
  Tile tile{{.graph = plan.graph.graph_with(shape_of), .order = computation_.order},
            {.model = setting_.model, .noise = setting_.noise, .source = setting_.source}};
  Graph& graph = tile.computation.graph;
  const auto own_values = static_cast<ValueId>(graph.values.size());
  std::vector<Node> steps = std::exchange(graph.nodes, {});
  for (const auto [kind, value] : plan.graph.sources()) {
    const ValueId origin = plan.graph.origin(value);
    const auto part_in_tile = [&, value = value](const Tensor& whole) {
      const Tensor part = part_of(whole, plan.graph.box_of(value, box));
      return blocks != nullptr ? plan.keys->kept_part(value, part, *blocks) : part;
    };
    if (kind == TileSource::Kind::input) {
      tile.computation.inputs.push_back(part_in_tile(tensors_.at(origin)));
    } else if (kind == TileSource::Kind::constant) {
      graph.nodes.push_back(
          {.kind = NodeKind::constant, .outputs = {value}, .constant = part_in_tile(tensors_.at(origin))});
    } else {
      const DType dtype = graph.type_of(value).dtype;
      const ValueId exact = graph.add_constant("shared", dtype, part_in_tile(shared_.at(origin).value));
      const ValueId deviation = graph.add_constant("deviation", dtype, part_in_tile(shared_.at(origin).deviation));
      const char* op = is_positive_[origin] ? "_positive_known_within" : "_known_within";
      graph.nodes.push_back({.op = op, .inputs = {exact, deviation}, .outputs = {value}});
    }
  }
  std::ranges::move(steps, std::back_inserter(graph.nodes));
  for (ValueId value = 0; value < own_values && !setting_.shown.empty(); ++value) {
    const auto shown = setting_.shown.find(plan.graph.origin(value));
    if (shown != setting_.shown.end())
      tile.setting.shown[value] = part_of(shown->second, plan.graph.box_of(value, box));
  }
  return tile;
}

BoundedTile TiledComputation::bounded_tile(const TilePlan& plan, const Box& box, bool needs_bounds) const {
  const auto part_of_source = [&](ValueId value) {
    return part_of(whole_of(plan.graph.origin(value)), plan.graph.box_of(value, box));
  };
  const auto range_of_source = [&](ValueId value) { return whole_range_of(plan.graph.origin(value)); };
  const bool may_skip = plan.keys && setting_.shown.empty();
  if (const auto blocks = may_skip ? plan.keys->blocks(part_of_source, range_of_source) : std::nullopt) {
    Tile part = tile_within(plan, box, &*blocks);
    std::optional<BoundedRun> run =
        bounded_run(part.computation.graph, part.computation.inputs, screening_model_, plan.keys->witnesses());
    if (run && plan.keys->proves(*blocks, run->kept)) return {std::move(part), std::move(run->results)};
  }
  Tile whole = tile(plan, box);
  std::optional<BoundedRun> run =
      needs_bounds ? bounded_run(whole.computation.graph, whole.computation.inputs, screening_model_) : std::nullopt;
  return {std::move(whole), run ? std::optional(std::move(run->results)) : std::nullopt};
}

std::unique_ptr<Oracle> TiledComputation::screening_oracle(const Tile& tile) const {
  return Oracle::create(tile.computation.graph, tile.computation.inputs, screening_model_, setting_.noise,
                        tile.setting.shown);
}

}  // namespace opvet

#include "judge/tiles/tile_plan.hpp"

#include <cmath>

#include "graph/op.hpp"

namespace opvet {
namespace {

// Costs are rough estimates, in units of the time that one node takes for one entry. They only rank ways to cut.
constexpr double kCostOfMultiplyAdd = 1.0 / 32;
constexpr double kCostOfNode = 2000;
constexpr double kCostOfInputEntry = 3;  // each tile widens it, and packs it for a product
constexpr double kCostOfRun = 32;        // fetching entries that lie apart from the last ones
// Smaller tiles stay in the caches. They are worth a little more work, until they have this share of the most entries.
constexpr double kMostGrowthForSmallerTiles = 1.05;
constexpr double kLeastShareOfMostEntries = 1.0 / 32;
// A cut that saves fewer entries than this only repeats work.
constexpr double kMostShareLeftByCut = 0.95;

Index parts_of(Index whole, Index part) { return (whole + part - 1) / part; }

ValueIds shared_values(const TileGraph& graph) {
  ValueIds values;
  for (const TileSource source : graph.sources()) {
    if (source.kind == TileSource::Kind::shared && std::ranges::count(values, graph.origin(source.value)) == 0)
      values.push_back(graph.origin(source.value));
  }
  return values;
}

double cost_of_graph(const Graph& graph) {
  return entries_of(graph) + kCostOfMultiplyAdd * work_of(graph) +
         kCostOfNode * static_cast<double>(graph.nodes.size());
}

struct Candidate {
  std::shared_ptr<const TileGraph> graph;
  Shape tile;
  double entries = 0;  // of one tile
  double cost = 0;     // of all
};

// Halves one axis of the tile at a time: that which adds the least work for the entries that it saves.
class TileChooser {
 public:
  TileChooser(const Graph& lowered, const ValueIds& values, Sharing sharing)
      : lowered_(lowered), values_(values), sharing_(sharing), shape_(lowered.type_of(values[0]).shape) {}

  Candidate choose(double most_entries) {
    Candidate best = measured(graph_for(std::vector<bool>(shape_.size())), shape_);
    while (best.entries > kLeastShareOfMostEntries * most_entries) {
      const auto price = [&](const Candidate& next) {
        return std::log(next.cost / best.cost) / std::log(best.entries / next.entries);
      };
      std::optional<Candidate> next;
      for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
        const std::optional<Candidate> halved = with_half_of(best.tile, axis);
        if (halved && halved->entries < kMostShareLeftByCut * best.entries && (!next || price(*halved) < price(*next)))
          next = halved;
      }
      if (!next || (best.entries <= most_entries && next->cost > kMostGrowthForSmallerTiles * best.cost)) break;
      best = *next;
    }
    return best;
  }

 private:
  struct Split {
    std::shared_ptr<const TileGraph> graph;  // null where the ops do not allow it
    double cost_of_shared = 0;
  };

  const Split& graph_for(const std::vector<bool>& axes) {
    const auto [found, is_new] = splits_.try_emplace(axes);
    std::optional<TileGraph> graph = is_new ? TileGraph::create(lowered_, values_, axes, sharing_) : std::nullopt;
    if (!graph) return found->second;
    Graph behind = lowered_;
    behind.results = shared_values(*graph);
    behind = pruned(std::move(behind));
    found->second = {std::make_shared<TileGraph>(std::move(*graph)), kCostOfMultiplyAdd * work_of(behind)};
    for (const Node& node : behind.nodes)
      found->second.cost_of_shared += static_cast<double>(count_of(behind.type_of(node.outputs[0]).shape));
    return found->second;
  }

  std::optional<Candidate> with_half_of(Shape tile, std::size_t halved) {
    std::vector<bool> axes(tile.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = axis == halved || tile[axis] < shape_[axis];
    if (tile[halved] == 1) return std::nullopt;
    const Split& split = graph_for(axes);
    if (!split.graph) return std::nullopt;
    const Shape& least = split.graph->least_tile();
    tile[halved] = parts_of(tile[halved], 2);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) tile[axis] = parts_of(tile[axis], least[axis]) * least[axis];
    return measured(split, tile);
  }

  Candidate measured(const Split& split, const Shape& tile) const {
    const Graph graph = split.graph->graph_of({Shape(tile.size()), tile});
    double cost = cost_of_graph(graph);
    for (const ValueId input : graph.inputs) {
      const Shape& part = graph.type_of(input).shape;
      const Index length = run_length(lowered_.type_of(split.graph->origin(input)).shape, part);
      cost += kCostOfInputEntry * static_cast<double>(count_of(part));
      cost += kCostOfRun * static_cast<double>(count_of(part)) / static_cast<double>(std::max<Index>(length, 1));
    }
    for (std::size_t axis = 0; axis < tile.size(); ++axis)
      cost *= static_cast<double>(shape_[axis]) / static_cast<double>(tile[axis]);
    return {split.graph, tile, entries_of(graph), cost + split.cost_of_shared};
  }

  const Graph& lowered_;
  const ValueIds& values_;
  Sharing sharing_;
  Shape shape_;
  std::map<std::vector<bool>, Split> splits_;
};

Candidate best_candidate(const Graph& lowered, const ValueIds& values, double most_entries) {
  const auto rank = [&](const Candidate& one) { return std::pair(std::max(one.entries, most_entries), one.cost); };
  const Candidate sparing = TileChooser(lowered, values, Sharing::where_repeated).choose(most_entries);
  const Candidate sharing = TileChooser(lowered, values, Sharing::always).choose(most_entries);
  return rank(sharing) < rank(sparing) ? sharing : sparing;
}

}  // namespace

Index TilePlan::tile_count() const {
  Index count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) count *= parts_of(shape[axis], tile_shape[axis]);
  return count;
}

Box TilePlan::tile(Index number) const {
  Box box{shape, shape};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const Index parts = parts_of(shape[axis], tile_shape[axis]);
    box.start[axis] = number % parts * tile_shape[axis];
    box.size[axis] = std::min(tile_shape[axis], shape[axis] - box.start[axis]);
    number /= parts;
  }
  return box;
}

double TilePlan::cost_of(const Box& tile) const { return cost_of_graph(graph.graph_of(tile)); }

double TilePlan::most_entries() const {
  double most = entries_of(graph.graph_of(tile(0)));
  for (const TilePlan& plan : shared) most = std::max(most, plan.most_entries());
  return most;
}

TilePlan with_finest_cuts(const Graph& lowered, TilePlan plan) {
  plan.keys.reset();
  const auto cost_of_least = [](const TileGraph& graph) {
    return cost_of_graph(graph.graph_of({Shape(graph.least_tile().size()), graph.least_tile()}));
  };
  for (std::size_t added = 0; added < plan.shape.size(); ++added) {
    std::vector<bool> axes(plan.shape.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      axes[axis] = plan.graph.least_tile()[axis] < plan.shape[axis];
    if (axes[added] || plan.shape[added] == 1) continue;
    axes[added] = true;
    std::optional<TileGraph> finer = TileGraph::create(lowered, plan.values, axes, Sharing::never);
    if (finer && cost_of_least(*finer) < kMostShareLeftByCut * cost_of_least(plan.graph))
      plan.graph = std::move(*finer);
  }
  return plan;
}

std::vector<TilePlan> plan_tiles(const Graph& lowered, const ValueIds& values, double most_entries) {
  std::map<Shape, ValueIds> by_shape;
  for (const ValueId value : values) by_shape[lowered.type_of(value).shape].push_back(value);
  std::vector<TilePlan> plans;
  const auto add = [&](const ValueIds& group, const Candidate& chosen) {
    plans.push_back({group, lowered.type_of(group[0]).shape, *chosen.graph, chosen.tile,
                     plan_tiles(lowered, shared_values(*chosen.graph), most_entries), KeyAxis::find(*chosen.graph)});
  };
  // Values of one shape often have most of their steps in common.
  for (const auto& [shape, group] : by_shape) {
    const Candidate together = best_candidate(lowered, group, most_entries);
    std::vector<Candidate> apart;
    double cost_apart = 0;
    for (const ValueId value : group.size() > 1 ? group : ValueIds())
      cost_apart += apart.emplace_back(best_candidate(lowered, {value}, most_entries)).cost;
    if (apart.empty() || (together.entries <= most_entries && together.cost <= cost_apart)) {
      add(group, together);
      continue;
    }
    for (std::size_t i = 0; i < group.size(); ++i) add({group[i]}, apart[i]);
  }
  return plans;
}

}  // namespace opvet

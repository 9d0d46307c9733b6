#include "check/tiles/tie_slice.hpp"

#include <algorithm>

namespace opvet {
namespace {

// The tile's one input that comes from this input of the case, if each of its entries lies in just one tile.
std::optional<ValueId> sole_part_of(const Tiling& tiling, const TileGraph& graph, const std::vector<bool>& split,
                                    std::size_t input) {
  ValueIds parts;
  for (const auto [kind, value] : graph.sources()) {
    if (kind != TileSource::Kind::input) continue;
    const auto place = std::ranges::find(tiling.lowered.inputs, graph.origin(value));
    if (tiling.source_of_input[place - tiling.lowered.inputs.begin()] == input) parts.push_back(value);
  }
  if (parts.size() != 1) return std::nullopt;
  for (Index axis = 0; axis < std::ssize(split); ++axis) {
    if (split[axis] && std::ranges::count(graph.follows(parts[0]), axis) != 1) return std::nullopt;
  }
  return parts[0];
}

// A cut of some results that also cuts the tied inputs.
struct TieCut {
  TilePlan plan;
  std::map<std::size_t, ValueId> parts;  // the tile's inputs, by TiedEntry::result
};

std::optional<TieCut> cut_along(const Tiling& tiling, const ValueIds& results, const std::vector<bool>& split,
                                const Places& wrt, const TiedEntries& entries) {
  const std::optional<TileGraph> graph = TileGraph::create(tiling.lowered, results, split, Sharing::never);
  if (!graph) return std::nullopt;
  TieCut cut{{results, tiling.lowered.type_of(results[0]).shape, *graph, graph->least_tile()}};
  for (const TiedEntry& tied : entries) {
    if (cut.parts.contains(tied.result)) continue;
    const std::optional<ValueId> part = sole_part_of(tiling, *graph, split, wrt[tied.result]);
    if (!part) return std::nullopt;
    cut.parts[tied.result] = *part;
  }
  return cut;
}

std::optional<TieCut> finest_cut(const Tiling& tiling, const ValueIds& results, const Places& wrt,
                                 const TiedEntries& entries) {
  const Shape& shape = tiling.lowered.type_of(results[0]).shape;
  if (std::ranges::any_of(results, [&](ValueId result) { return tiling.lowered.type_of(result).shape != shape; }))
    return std::nullopt;
  std::optional<TieCut> finest;
  std::vector<bool> split(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    split[axis] = shape[axis] > 1;
    std::optional<TieCut> cut = split[axis] ? cut_along(tiling, results, split, wrt, entries) : std::nullopt;
    split[axis] = cut.has_value();
    if (cut) finest = std::move(cut);
  }
  return finest;
}

// The first entry of the least tile that reads this entry of a value.
Shape start_of_tile(const TilePlan& plan, ValueId value, const Shape& index) {
  const Shape& least = plan.graph.least_tile();
  const Shape least_part = plan.graph.box_of(value, {Shape(least.size()), least}).size;
  Shape start(least.size());
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const Index leader = plan.graph.follows(value)[axis];
    if (leader != kNoAxis) start[leader] = index[axis] / least_part[axis] * least[leader];
  }
  return start;
}

Box bounding_box(const std::vector<Shape>& starts, const Shape& size) {
  Box box{starts[0], size};
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const auto [first, last] = std::ranges::minmax(starts, {}, [&](const Shape& start) { return start[axis]; });
    box.start[axis] = first[axis];
    box.size[axis] += last[axis] - first[axis];
  }
  return box;
}

}  // namespace

std::optional<TieSlice> TieSlice::create(const TiledComputation& forward, const Tensors& cotangents, const Places& wrt,
                                         const TiedEntries& entries) {
  const Tiling& tiling = forward.tiling();
  ValueIds results;
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    if (cotangents[i]) results.push_back(tiling.lowered.results[i]);
  }
  const std::optional<TieCut> cut = finest_cut(tiling, results, wrt, entries);
  if (!cut) return std::nullopt;
  const TilePlan& plan = cut->plan;
  const auto whole_shape = [&](ValueId value) { return tiling.lowered.type_of(plan.graph.origin(value)).shape; };
  std::vector<Shape> starts;
  for (const TiedEntry& tied : entries) {
    const ValueId value = cut->parts.at(tied.result);
    starts.push_back(start_of_tile(plan, value, unravel(tied.entry, whole_shape(value))));
  }
  const Box box = bounding_box(starts, plan.graph.least_tile());
  TieSlice slice{forward.tile(plan, box).computation};
  for (const Tensor& cotangent : cotangents) {
    if (cotangent) slice.cotangents.push_back(part_of(cotangent.reshaped(plan.shape), box));
  }
  const ValueIds& inputs = slice.computation.graph.inputs;
  for (const auto& [result, value] : cut->parts) {
    const auto place = static_cast<std::size_t>(std::ranges::find(inputs, value) - inputs.begin());
    slice.parts[result] = {place, whole_shape(value), plan.graph.box_of(value, box)};
  }
  return slice;
}

Index TieSlice::InputPart::entry_in_part(Index entry_in_whole) const {
  Shape index = unravel(entry_in_whole, whole);
  std::ranges::transform(index, box.start, index.begin(), std::minus());
  return flat_index(index, box.size);
}

Index TieSlice::InputPart::entry_in_whole(Index entry_in_part) const {
  Shape index = unravel(entry_in_part, box.size);
  std::ranges::transform(index, box.start, index.begin(), std::plus());
  return flat_index(index, whole);
}

}  // namespace opvet

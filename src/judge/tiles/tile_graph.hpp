#pragma once

#include <optional>

#include "graph/op.hpp"
#include "judge/tiles/tensor_parts.hpp"

// The part of a lowered graph that one tile of some results depends on. A tile is a box of those results.
namespace opvet {

// Small sums and maxima of large values may be worked out once, in tiles of their own, and then be shared.
enum class Sharing : std::uint8_t {
  where_repeated,  // those that several tiles need, as the tiles of a norm's weight all need each row's variance
  always,          // as the one tile of a mean loss needs each row's loss
  never,
};

// What a tile takes from whole tensors.
struct TileSource {
  enum class Kind : std::uint8_t { input, constant, shared };
  Kind kind;
  ValueId value;  // in the tile
};

// The axes along which an op can be cut.
std::vector<ParallelAxis> tile_axes_of(const Op& op, const Signature& signature, std::size_t input,
                                       const Shape& output);

class TileGraph {
 public:
  // `results` have one shape, and `split` says which of its axes the tiles cut. Nothing where an op does not allow
  // that.
  static std::optional<TileGraph> create(const Graph& whole, const ValueIds& results, const std::vector<bool>& split,
                                         Sharing sharing);

  // By axis of the results: a tile starts and ends at a multiple of so many entries.
  const Shape& least_tile() const { return least_tile_; }
  const std::vector<TileSource>& sources() const { return sources_; }
  // In the whole graph.
  ValueId origin(ValueId value) const { return origins_[value]; }
  // For each axis of a value, the results' axis that it is cut like, or kNoAxis.
  const std::vector<Index>& follows(ValueId value) const { return follows_[value]; }
  Box box_of(ValueId value, const Box& tile) const;

  // With the tile's shapes. Its inputs are the sources of that kind, and no node gives the other sources yet.
  Graph graph_of(const Box& tile) const;
  Graph graph_with(const std::function<Shape(ValueId)>& shape_of) const;
  const Graph& whole() const { return graph_; }

 private:
  friend class TileGraphBuilder;

  Graph graph_;  // with the whole shapes
  Shape results_shape_;
  Shape least_tile_;
  std::vector<TileSource> sources_;
  // By value.
  ValueIds origins_;
  std::vector<std::vector<Index>> follows_;
};

}  // namespace opvet

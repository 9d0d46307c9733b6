#pragma once

#include <functional>

#include "judge/tiles/tile_graph.hpp"
#include "judge/tiles/value_range.hpp"

namespace opvet {

// An axis of a softmax's weights that each tile sums over, as the tiles of attention's output do over the keys, and
// those of the keys' gradient over the queries. A screen leaves out the blocks of it that a mask hides. That changes no
// value, and can only lower the errors.
class KeyAxis {
 public:
  static constexpr Index kBlock = 32;

  // The blocks of one tile.
  struct Blocks {
    std::vector<bool> is_kept;
    Index kept_length = 0;
    // For each kind of hidden block, the ranges of the sources there, by value.
    std::vector<std::vector<ValueRange>> hidden;
  };

  static std::optional<KeyAxis> find(const TileGraph& tiles);

  // Those that look hidden; nothing where none does. `part_of_source` gives a source's values in the tile, and
  // `range_of_source` a range that holds in all tiles.
  std::optional<Blocks> blocks(const std::function<Tensor(ValueId)>& part_of_source,
                               const std::function<ValueRange(ValueId)>& range_of_source) const;
  // The values that the proof reads, from a run without the hidden blocks.
  const ValueIds& witnesses() const { return witnesses_; }
  // Whether the hidden blocks add just zeros to each sum, and nothing to a maximum.
  bool proves(const Blocks& blocks, const Tensors& witnesses) const;

  Shape kept_shape(ValueId value, Shape shape, const Blocks& blocks) const;
  Tensor kept_part(ValueId value, const Tensor& part, const Blocks& blocks) const;

 private:
  KeyAxis(const TileGraph& tiles, std::vector<Index> axes, Index length);

  bool has_axis(ValueId value) const { return value != kAbsent && axes_[value] != kNoAxis; }
  bool adds_nothing(std::vector<ValueRange> ranges) const;

  Graph graph_;              // with the whole shapes, and only the nodes on the axis that lead to a value
  std::vector<Index> axes_;  // by value; kNoAxis where it has none
  Index length_;
  ValueIds sources_;
  ValueIds witnesses_;
};

}  // namespace opvet

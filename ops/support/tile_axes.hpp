#pragma once

#include "graph/op.hpp"

// Rules for Op::tile_axes and Op::tile_attrs.
namespace opvet {

// For inputs of the output's rank, which the op combines only along its attribute `axis`.
std::vector<ParallelAxis> all_but_axis(const Signature& signature, std::size_t input, const Shape& output);

// For a view into a packed tensor of shape `base`, with the base as the input.
std::vector<ParallelAxis> axes_of_view(const Shape& base, const Shape& view, const Shape& strides, Index offset);

// The attributes `strides` and `offset` of that view, where the base has become a tile of itself.
Attrs view_in_tile(Attrs attrs, const Shape& base, const Shape& tile);

}  // namespace opvet

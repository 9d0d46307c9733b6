#pragma once

#include <functional>

#include "tensor/box.hpp"
#include "tensor/tensor.hpp"

namespace opvet {

// The inverse of unravel.
Index flat_index(const Shape& index, const Shape& shape);

// For each run of the box that lies together in the whole tensor: its first entry there, that in the box, and its
// length.
void for_each_run(const Shape& whole, const Box& box, const std::function<void(Index, Index, Index)>& visit);
Index run_length(const Shape& whole, const Shape& part);

// It may share the entries of the whole.
Tensor part_of(const Tensor& whole, const Box& box);
// Both have one dtype.
void put_part(Tensor& whole, const Box& box, const Tensor& part);

}  // namespace opvet

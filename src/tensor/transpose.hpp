#pragma once

#include <span>

#include "tensor/tensor.hpp"

namespace opvet {

// Of each matrix of a packed stack, whose entries have `size` bytes. The two spans must not overlap.
void transpose_entries(std::span<const std::byte> from, std::span<std::byte> to, Index rows, Index columns,
                       std::size_t size);

// Of a tensor with two axes.
Tensor transposed_matrix(const Tensor& matrix);

}  // namespace opvet

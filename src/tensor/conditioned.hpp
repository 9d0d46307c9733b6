#pragma once

#include <span>

#include "tensor/fill.hpp"

namespace opvet {

// Writes a random row-major matrix of this structure, whose singular values fall geometrically from 1 to 1/condition.
// A triangular one has a positive diagonal. A symmetric one is so only up to rounding.
void draw_conditioned(std::span<double> matrix, Index rows, Index columns, Structure structure, double condition,
                      Random random);

}  // namespace opvet

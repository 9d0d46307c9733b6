#pragma once

#include "tensor/shape.hpp"

namespace opvet {

// False only where no two entries of such a view share an offset.
bool view_may_overlap(const Shape& shape, const Shape& strides);

}  // namespace opvet

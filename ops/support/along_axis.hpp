#pragma once

#include "graph/op.hpp"

namespace opvet {

// Completes an op that keeps the shape of its one input, and mixes entries only along the attribute `axis`.
Op along_axis(Op op);

}  // namespace opvet

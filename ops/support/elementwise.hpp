#pragma once

#include "graph/var.hpp"

namespace opvet {

// Completes an op of one input that acts on each entry. `gradient` gets x, the output and its cotangent.
Op elementwise(Op op, const std::function<Var(Var x, Var out, Var d_out)>& gradient = nullptr);

}  // namespace opvet

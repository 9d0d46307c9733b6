#pragma once

#include "graph/var.hpp"

namespace opvet {

// Completes an op of one input that acts on each entry. `gradient` gets x, the output and its cotangent.
Op elementwise(Op op, const std::function<Var(Var x, Var out, Var d_out)>& gradient = nullptr);

// Completes an op of several inputs that broadcast. Its rule, if it has one, gives gradients of the output's shape.
Op broadcasting(Op op);
std::vector<Shape> broadcast_all(const Signature& s);

// For Op::sources: each entry of the first input as it stands, and as it is broadcast.
std::vector<Index> same_entries(const Signature& s);
std::vector<Index> broadcast_entries(const Signature& s);

}  // namespace opvet

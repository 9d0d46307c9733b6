#pragma once

#include <memory>

#include "graph/graph.hpp"
#include "tensor/random.hpp"

namespace opvet {

// The precision that a kernel may work in, where that is less than its dtype's.
enum class Compute : std::uint8_t { native, tf32, float16, bfloat16 };

// The results of a graph of catalogue ops, computed in wider precision and rounded once. Throws OpError.
Tensors evaluate_exactly(const Graph& graph, const Tensors& inputs);

}  // namespace opvet

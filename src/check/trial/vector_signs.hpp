#pragma once

#include <map>

#include "graph/graph.hpp"

namespace opvet {

// A kernel shows only its results, and not the decompositions in its definition. This gives the outputs of each of
// those that has a say in the results, with the signs that bring the definition nearest to the kernel. Entries
// that mix more signs than the results tell become undecided in the definition.
std::map<ValueId, Tensor> signs_behind_results(Graph& definition, const Tensors& inputs, Tensors results);

}  // namespace opvet

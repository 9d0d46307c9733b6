#pragma once

#include <functional>
#include <vector>

#include "graph/graph.hpp"

namespace opvet {

// What negating one vector does to each entry of the results, as a share of that result's norm.
using ChangeOfSign = std::function<std::vector<double>(Index vector)>;

// The entries that mix more signs than the results can tell, so that almost any value is right for some of them. Empty
// where there are none. It asks at most twice for each change.
std::vector<bool> entries_of_untold_signs(Index vectors, const ChangeOfSign& change_of);

// Makes the entries of a float result zero and undecided where `probe` is infinite, and so their derivatives too.
void leave_result_undecided(Graph& graph, std::size_t result, const Tensor& probe);

}  // namespace opvet

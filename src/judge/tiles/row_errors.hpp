#pragma once

#include "graph/graph.hpp"

namespace opvet {

// The gradient of a traced softmax gives each row's largest entry the errors of the whole row. This works those out as
// sums of their own, which tiles can share, so that a tile need not hold whole rows.
Graph with_shared_errors_of_rows(const Graph& lowered);

}  // namespace opvet

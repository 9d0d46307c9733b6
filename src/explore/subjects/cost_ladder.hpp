#pragma once

#include "explore/subjects/explored_case.hpp"
#include "spec/named_sizes.hpp"

// How the cost of a baseline grows with its sizes. It may grow faster than its inputs, as that of attention does.
namespace opvet::explorer {

struct CostOfLength {
  std::optional<Index> longest;      // the last length that is affordable, where a longer one is not
  std::optional<LinearCost> linear;  // where the cost keeps in step with the length
};

// Measures ever longer cases, whose other sizes are the least.
CostOfLength climb_cost_ladder(const Subject& subject, const Dim& dim);

// Of a case with all these lengths. Nothing unless each is linear.
std::optional<LinearCost> linear_cost_of_all(const std::vector<CostOfLength>& lengths);

// Whether the subject's linear cost shows, without a call, that its baseline and the trace cost no more than this.
bool is_known_to_cost_at_most(const ExploredCase& explored, Index limit);

}  // namespace opvet::explorer

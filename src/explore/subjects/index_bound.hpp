#pragma once

#include "explore/subjects/value_prober.hpp"

namespace opvet::explorer {

// The greatest value of an input that holds indices or lengths, which goes with the length of an axis.
struct IndexBound {
  double at(const Sizes& sizes) const;

  std::vector<std::string> lengths;  // the size expressions that it may be meant to follow; the least one holds
  bool are_lengths = false;          // it may reach that length
};

// Nothing where the reference shows no bound from `greatest` on.
std::optional<IndexBound> index_bound_of(const ValueProber& prober, std::size_t input, double greatest);

}  // namespace opvet::explorer

#pragma once

#include "graph/op.hpp"

namespace opvet {

// An output as runs of equal length, along each of which every input either moves on or repeats one entry.
struct BroadcastRuns {
  BroadcastRuns(const Signature& signature, const Shape& output);

  Index length = 1;
  std::vector<Index> steps;                // by input: 1 or 0
  std::vector<std::vector<Index>> starts;  // by input and run
};

}  // namespace opvet

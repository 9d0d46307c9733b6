#pragma once

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

struct Failure {
  ExploredCase explored;
  CaseResult* result;
};

// Takes the failures of one op on one device. Shrinks those that differ, says what each needs, writes their repros,
// and marks the others as duplicates. The checks of a shrunk failure become those of its smallest case.
void sort_out_failures(std::vector<Failure> failures, const DeviceRunner& runner);

}  // namespace opvet::explorer

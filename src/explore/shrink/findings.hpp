#pragma once

#include "explore/shrink/earlier_calls.hpp"

namespace opvet::explorer {

struct Failure {
  ExploredCase explored;
  CaseResult* result;
  std::size_t earlier_cases;  // how many of the op's cases the device had run before
  std::size_t device;
  bool is_known = false;  // the report of `--known` has stored it
};

// Takes the failures of one op on one device, and all its cases that ran, in order. Gives each failure its kind,
// shrinks those that differ, says what each needs, writes their repros, and marks the others as duplicates. The checks
// of a shrunk failure become those of its smallest case.
void sort_out_failures(std::vector<Failure>& failures, const std::vector<RunCase>& history, const DeviceRunner& runner);

}  // namespace opvet::explorer

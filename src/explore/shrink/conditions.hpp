#pragma once

#include "explore/shrink/shrink.hpp"

namespace opvet::explorer {

// A choice of a failing case that cannot change freely, or the failure goes.
struct Condition {
  ChoiceKey key;
  std::vector<Index> values;  // those that did not pass; for a size, the failing one
  std::string text;           // completes "only when …"
  bool is_sharp = false;      // of a size: one entry less makes the failure go
};

// By varying one choice at a time. `found` is the case before it shrank.
std::vector<Condition> conditions_of(const Shrunk& shrunk, const ExploredCase& found, Prober& prober);

// Whether another case has what the failure of `smallest` needs.
bool meets(const ExploredCase& explored, const ExploredCase& smallest, const std::vector<Condition>& conditions);

}  // namespace opvet::explorer

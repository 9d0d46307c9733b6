#pragma once

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

struct Shrunk {
  ExploredCase uncut;     // the simplest case with freshly drawn values, from which conditions are found
  ExploredCase smallest;  // the part of it that holds the failing values
};

// The simplest cases found that fail as this one does.
Shrunk shrink(ExploredCase failing, Prober& prober);

}  // namespace opvet::explorer

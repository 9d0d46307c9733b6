#pragma once

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

struct Shrunk {
  Trial uncut;     // the simplest with new values at each size, which has enough of them to stand for their kind
  Trial smallest;  // the part of it that holds the failing values
};

// The simplest trials found that fail as this one does.
Shrunk shrink(Trial failing, Prober& prober);

}  // namespace opvet::explorer

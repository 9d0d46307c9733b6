#pragma once

#include "explore/prober.hpp"

namespace opvet::explorer {

// The simplest trial found that fails as this one does.
Trial shrink(Trial failing, Prober& prober);

}  // namespace opvet::explorer

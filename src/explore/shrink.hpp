#pragma once

#include "explore/prober.hpp"

namespace opvet {

// The simplest trial found that fails as this one does.
Trial shrink(Trial failing, Prober& prober);

}  // namespace opvet

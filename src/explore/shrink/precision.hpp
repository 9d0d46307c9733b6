#pragma once

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

struct Precision {
  std::string text;                // completes "the error matches …"; empty where none does
  std::optional<Compute> compute;  // under which the case passes
};

// Finds out whether a case fails since the kernel works in a narrower format. Nothing matches a case that passes.
Precision precision_behind(const Case& failing, const DeviceRunner& runner);

}  // namespace opvet::explorer

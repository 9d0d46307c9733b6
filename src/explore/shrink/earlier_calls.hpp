#pragma once

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

// A case that a device has run.
struct RunCase {
  std::string id;
  std::function<ExploredCase()> make;
};

// For a failure that a new worker does not show: the fewest of the cases before it after which it shows again. Empty
// where it does not show after all of them either.
std::vector<Case> calls_needed_before(const Case& failing, const Symptom& symptom, std::span<const RunCase> earlier,
                                      const DeviceRunner& runner);

// The case, for a new worker that runs `earlier` first.
Case in_new_worker(Case spec, std::vector<Case> earlier = {});

}  // namespace opvet::explorer

#pragma once

#include <span>

#include "explore/planned_case.hpp"
#include "explore/search/glance.hpp"

namespace opvet::explorer {

// What the verdicts so far leave to search for in one subject.
struct SearchStart {
  // `first` is the place in `cases` of the latest round. A device that has plainly failed is searched only
  // `past_failures`.
  SearchStart(const Subject& subject, std::span<const PlannedCase> cases, std::size_t first, std::uint64_t seed,
              bool past_failures);

  std::vector<SearchedDevice> devices;  // each has passed a case
  std::vector<ExploredCase> passed;     // in the latest round, on each of them
};

}  // namespace opvet::explorer

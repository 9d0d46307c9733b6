#pragma once

#include "result/result.hpp"

namespace opvet::explorer {

// One note for each device: by op and dtype, how many of its cases got a verdict, and why the others did not.
std::vector<std::string> coverage_notes(const Report& report, const std::optional<Shard>& shard);

}  // namespace opvet::explorer

#pragma once

#include <string>
#include <vector>

#include "result/result.hpp"

namespace opvet {

// Which of these case ids belong to the shard. It depends on the set of ids alone, and shards differ in size by at
// most one.
std::vector<bool> in_shard(const std::vector<std::string>& ids, const Shard& shard);

}  // namespace opvet

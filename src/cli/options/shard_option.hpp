#pragma once

#include <string>
#include <string_view>

#include "result/result.hpp"

namespace opvet {

// "I/N", or "auto" for this process's place under Slurm, Open MPI or GitLab. Throws InputError.
Shard parse_shard(std::string_view text);

// With each {shard} replaced by the shard's index.
std::string with_shard(std::string path, const std::optional<Shard>& shard);

// For `Shard::selection`. The order of the names does not matter.
std::string selection_digest(const std::vector<std::string>& names);

}  // namespace opvet

#pragma once

#include <string>
#include <string_view>

#include "result/result.hpp"
#include "spec/case.hpp"

namespace opvet {

// "I/N", or "auto" for this process's place under Slurm, Open MPI or GitLab. Throws InputError.
Shard parse_shard(std::string_view text);

// With each {shard} replaced by the shard's index.
std::string with_shard(std::string path, const std::optional<Shard>& shard);

// For `Shard::selection`. The order of the names does not matter.
std::string selection_digest(const std::vector<std::string>& names);

// Of what the specs say of these cases, as an item of Report::made_with.
Facts::value_type specs_digest(const std::vector<Case>& cases);

}  // namespace opvet

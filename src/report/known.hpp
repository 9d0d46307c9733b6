#pragma once

#include <map>
#include <set>
#include <vector>

#include "report/summary.hpp"

namespace opvet {

// How the failures of a run differ from those of an earlier one.
struct Changes {
  bool compared = false;            // false without `--known`: no failure is known, and the lists are empty
  std::set<ResultKey> known;        // failed there in the same way
  std::vector<ResultKey> added;     // every other failure
  std::vector<ResultKey> fixed;     // failed there, and pass now
  std::vector<ResultKey> vanished;  // failed there, and are absent or without a verdict now

  std::map<ResultKey, std::string> worse;  // those of `added` that failed there too, with what is new in them

  bool is_known(const CaseResult& result) const { return compared && known.contains(key_of(result)); }
  bool fails_run(const CaseResult& result) const { return is_failure(result.status) && !is_known(result); }
};

// Absence from a shard or from an incomplete report means nothing, so it is not listed.
Changes changes_since(const Report& earlier, const Report& report);

}  // namespace opvet

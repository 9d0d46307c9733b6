#pragma once

#include <string>
#include <vector>

#include "result/result.hpp"

namespace opvet {

struct ReportFile {
  std::string path;
  Report report;
};

// One report from at least one; the shards of a run give that run's results, in its order. Throws InputError for a
// missing or repeated shard, a repeated result, or seeds that differ.
Report merge_reports(std::vector<ReportFile> files);

}  // namespace opvet

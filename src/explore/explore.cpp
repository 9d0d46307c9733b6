#include "explore/explore.hpp"

#include <algorithm>

#include "run/run.hpp"
#include "spec/example.hpp"
#include "spec/load.hpp"

namespace opvet {

Report explore(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options,
               Observer& observer) {
  std::vector<Case> cases = given;
  for (const Op* op : catalogue()) {
    if (!given.empty() || (!options.ops.empty() && std::ranges::count(options.ops, op->name) == 0)) continue;
    for (Case& one : parse_spec(example_spec(*op), op->name + ".json")) cases.push_back(std::move(one));
  }
  Report report = run_cases(cases, run, observer);
  report.command = "explore";
  return report;
}

}  // namespace opvet

#include "report/known.hpp"

#include <map>

namespace opvet {

Changes changes_since(const Report& earlier, const Report& report) {
  std::map<ResultKey, Status> failures;
  for (const CaseResult& result : earlier.results) {
    if (is_failure(result.status)) failures.emplace(key_of(result), result.status);
  }
  Changes changes{.compared = true};
  for (const CaseResult& result : report.results) {
    const ResultKey key = key_of(result);
    const auto before = failures.extract(key);
    if (before && before.mapped() == result.status) {
      changes.known.insert(key);
    } else if (is_failure(result.status)) {
      changes.added.push_back(key);
    } else if (before) {
      (result.status == Status::passed ? changes.fixed : changes.vanished).push_back(key);
    }
  }
  if (report.complete && (!report.shard || report.shard->count == 1)) {
    for (const auto& failure : failures) changes.vanished.push_back(failure.first);
  }
  return changes;
}

}  // namespace opvet

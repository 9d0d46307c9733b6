#pragma once

#include <map>

#include "report/summary.hpp"

namespace opvet {

// The results of a report, by key.
class ResultIndex {
 public:
  explicit ResultIndex(const Report& report) {
    for (const CaseResult& result : report.results) results_.emplace(key_of(result), &result);
  }

  const CaseResult* find(const ResultKey& key) const {
    const auto found = results_.find(key);
    return found == results_.end() ? nullptr : found->second;
  }

  // The failure that was shrunk for it, which may be itself.
  const CaseResult& finding_of(const CaseResult& failure) const {
    const CaseResult* first =
        find(key_of({.suite = failure.suite, .id = failure.duplicate_of, .device = failure.device}));
    return first == nullptr ? failure : *first;
  }

 private:
  std::map<ResultKey, const CaseResult*> results_;
};

}  // namespace opvet

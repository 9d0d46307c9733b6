#pragma once

#include <set>

#include "report/summary.hpp"

namespace opvet {

// Explore makes other cases with another seed, contract or release, so an id may name one case in an earlier report and
// another in this one.
class SameCases {
 public:
  SameCases(const Report& earlier, const Report& report);

  // Of two results with one key.
  bool operator()(const CaseResult& earlier, const CaseResult& now) const;

 private:
  std::set<std::pair<std::string, std::string>> redrawn_;  // the suites and ops whose cases are not those of before
};

}  // namespace opvet

#pragma once

#include <array>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "result/result.hpp"

// What the results of a report add up to.
namespace opvet {

class Counts {
 public:
  Counts() = default;
  explicit Counts(const std::vector<CaseResult>& results);

  void add(Status status) { ++counts_.at(static_cast<std::size_t>(status)); }
  Index of(Status status) const { return counts_.at(static_cast<std::size_t>(status)); }
  Index failures() const { return of(Status::failed) + of(Status::error); }
  Index undecided() const { return of(Status::skipped) + of(Status::inconclusive); }
  Index total() const { return of(Status::passed) + failures() + undecided(); }

  // "N passed, N failed, N skipped"
  std::string line() const;

 private:
  std::array<Index, kStatusNames.size()> counts_{};
};

// Suite, case and device: unique within a report.
using ResultKey = std::tuple<std::string, std::string, std::string>;

// As a JSON report keeps it, so that it matches the same result read from one.
ResultKey key_of(const CaseResult& result);

// The devices of the report, then any others that its results name.
std::vector<std::string> device_names(const Report& report);

// The distinct failures of explore, the gravest kind first.
std::vector<const CaseResult*> findings_of(const Report& report);

// Likewise the limits that are only reported.
std::vector<const CaseResult*> limits_of(const Report& report);

// For each check, the cases that passed though it was skipped.
std::map<std::string, Index> skipped_checks(const Report& report);

// The devices on which no case reached a verdict about a kernel.
std::vector<std::string> unverified_devices(const Report& report);

}  // namespace opvet

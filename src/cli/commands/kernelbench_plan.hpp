#pragma once

#include <filesystem>
#include <map>

#include "explore/explore.hpp"
#include "result/result.hpp"

namespace opvet {

// The cases of a KernelBench problem whose sizes are fixed, and what a report of them is worth.
// src/python/opvet/_problem_spec.py writes the file.
class KernelBenchPlan {
 public:
  explicit KernelBenchPlan(const std::filesystem::path& file);

  // By the id of each such case, for a run with so many --cases.
  std::map<std::string, int> variant_counts(int cases) const;
  // For the summary: the sizes that got a verdict, and those of the problem that did not.
  std::vector<std::string> notes(const Report& report) const;
  // Why a report without a failure is still no pass; empty where it is one.
  std::string shortfall(const Report& report, const ExploreOptions& options) const;

 private:
  struct FixedCase {
    std::string name;
    std::string sizes;                 // as "batch_size=3, dim=512"
    std::vector<std::string> changed;  // the names of those that are not the problem's own
    bool is_cheap;
  };

  std::vector<std::string> notes_;
  Facts own_sizes_;
  std::vector<FixedCase> fixed_;
};

}  // namespace opvet

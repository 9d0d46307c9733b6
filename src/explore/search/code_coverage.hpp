#pragma once

#include <map>
#include <set>

#include "explore/search/glance.hpp"

namespace opvet::explorer {

// What the runs of one subject have shown of the code of its kernels and its reference.
class CodeCoverage {
 public:
  struct News {
    bool has_path = false;
    bool has_goal = false;  // that no judged case has reached
    Index work = 0;         // of compiling
  };

  News add(const Glance& glance);
  // The case of that glance gets a verdict.
  void count_as_judged(const Glance& glance);
  // In the order in which they were met. Those that are compared with something come several times.
  const std::vector<std::vector<double>>& numbers() const { return numbers_; }
  // The branches and the outcomes of comparisons that no run has had.
  std::vector<std::string> unreached() const;
  bool has_launches() const { return !compilations_.empty(); }

 private:
  std::set<std::string> paths_;
  std::set<std::string> compilations_;
  std::vector<std::string> goals_;  // in the order in which they were met
  std::set<std::string> reached_;
  std::set<std::string> judged_;
  std::set<std::vector<double>> known_numbers_;
  std::vector<std::vector<double>> numbers_;
};

}  // namespace opvet::explorer

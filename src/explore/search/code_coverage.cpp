#include "explore/search/code_coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace opvet::explorer {
namespace {

// A number that code compares with is a threshold, and so many times as likely to matter as a factor is.
constexpr std::size_t kWeightOfCompared = 4;
// In entries. A Triton kernel compiles in about a second.
constexpr Index kWorkOfCompilation = 20'000'000;
// A library's launcher has dozens of branches for other hardware.
constexpr std::size_t kMostListedGoals = 12;

}  // namespace

CodeCoverage::News CodeCoverage::add(const Glance& glance) {
  News news;
  for (const Observation& observation : glance.observations) {
    for (const std::string& compiled : observation.compilations)
      news.work += compilations_.insert(compiled).second ? kWorkOfCompilation : 0;
    for (const Observation::Numbers& numbers : observation.numbers) {
      if (known_numbers_.insert(numbers.values).second)
        numbers_.insert(numbers_.end(), numbers.are_compared ? kWeightOfCompared : 1, numbers.values);
    }
    if (!glance.is_taken) continue;
    for (const std::string& path : observation.paths) news.has_path |= paths_.insert(path).second;
    for (const Observation::Goal& goal : observation.goals) {
      if (std::ranges::count(goals_, goal.text) == 0) goals_.push_back(goal.text);
      if (!goal.is_reached) continue;
      news.has_path |= reached_.insert(goal.text).second;
      news.has_goal |= !judged_.contains(goal.text);
    }
  }
  return news;
}

void CodeCoverage::count_as_judged(const Glance& glance) {
  for (const Observation& observation : glance.observations) {
    for (const Observation::Goal& goal : observation.goals) {
      if (goal.is_reached) judged_.insert(goal.text);
    }
  }
}

std::vector<std::string> CodeCoverage::unreached() const {
  std::vector<std::string> missed = goals_;
  std::erase_if(missed, [&](const std::string& goal) { return reached_.contains(goal); });
  if (missed.size() > kMostListedGoals) {
    missed[kMostListedGoals - 1] = fmt::format("{} more places in the code", missed.size() - kMostListedGoals + 1);
    missed.resize(kMostListedGoals);
  }
  return missed;
}

}  // namespace opvet::explorer

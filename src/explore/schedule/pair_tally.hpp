#pragma once

#include <unordered_map>

#include "explore/subjects/choices.hpp"

namespace opvet::explorer {

// Counts how often each choice, and each pair of choices, has had each value. Sizes count by class.
class PairTally {
 public:
  // Up to 1, for a case of which nothing was seen.
  double novelty(const std::vector<Choice>& choices) const;
  void add(const std::vector<Choice>& choices);

 private:
  std::unordered_map<std::uint64_t, int> counts_;
};

}  // namespace opvet::explorer

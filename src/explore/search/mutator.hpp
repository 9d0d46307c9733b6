#pragma once

#include <set>

#include "explore/subjects/explored_case.hpp"

namespace opvet::explorer {

// Makes new cases from known ones, by changing some of their choices. It keeps to ordinary values.
class Mutator {
 public:
  struct Mutant {
    ExploredCase explored;
    std::vector<ChoiceKey> changed;
  };
  using Numbers = std::vector<std::vector<double>>;  // those of each line of the code

  // `turn` counts the calls. Nothing where the changes make no valid case.
  std::optional<Mutant> mutate(const ExploredCase& parent, const Numbers& numbers, Index turn, Random random) const;
  // The user's own case with one axis just past a long number of the code, or past 65,536. Each comes once.
  std::optional<Mutant> next_stretch(const ExploredCase& own, const Numbers& numbers, Random random);
  // A choice changes less often once its changes tend to be refused.
  void count_in(const Mutant& mutant, bool is_taken);
  double share_taken(const ChoiceKey& key) const;

 private:
  struct Tally {
    int tried = 1;
    int taken = 1;
  };

  std::map<ChoiceKey, Tally> tallies_;
  std::set<std::pair<ChoiceKey, Index>> stretched_;
};

}  // namespace opvet::explorer

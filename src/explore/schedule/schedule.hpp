#pragma once

#include "explore/schedule/case_drawer.hpp"
#include "explore/schedule/families.hpp"

namespace opvet::explorer {

// The cases of a subject, one after another. They depend on the seed, and not on how many are taken.
class Schedule {
 public:
  Schedule(const Subject& subject, std::uint64_t seed);

  // Nothing where this place has no valid case.
  std::optional<ExploredCase> next();

 private:
  struct FamilyTurn {
    std::size_t family;
    Index turn;
  };

  std::vector<Profile> sample_subject(Random& random);
  std::optional<ExploredCase> next_at_bounds();
  std::optional<ExploredCase> next_of_rotation();
  std::optional<ExploredCase> next_of_family(Index slot);

  const Subject& subject_;
  Random random_;
  CaseDrawer drawer_;
  CaseDrawer family_drawer_;  // with a tally of its own, so that the families leave the other cases as they are
  std::vector<Family> families_;
  std::vector<FamilyTurn> family_turns_;
  PlanRotation plans_;
  std::vector<Settings> bounds_left_;  // the next one last
  int places_ = 0;
  int rotated_ = 0;
};

}  // namespace opvet::explorer

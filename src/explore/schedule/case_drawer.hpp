#pragma once

#include <set>

#include "explore/schedule/case_plan.hpp"
#include "explore/schedule/pair_tally.hpp"

namespace opvet::explorer {

// Draws the case for a plan: of several candidates, the one that serves it best and has the most new pairs of choices.
class CaseDrawer {
 public:
  explicit CaseDrawer(const Subject& subject) : subject_(subject), own_sizes_(subject.own_sizes()) {}

  // Nothing where no candidate is valid.
  std::optional<ExploredCase> best_for(const CasePlan& plan, const Random& random);
  // At the sizes of the user's case, or else at the least sizes.
  std::optional<ExploredCase> at_own_sizes(const CasePlan& plan, const Random& random) const;
  void count_in(const ExploredCase& explored) { tally_.add(explored.choices()); }

  // The choices of a few cases, each with all the options that it had.
  std::map<ChoiceKey, std::set<Index>> sampled_choices(Random& random) const;

 private:
  std::optional<ExploredCase> make(const Settings& settings, const CasePlan& plan, const Random& random) const;
  std::optional<SizedCase> candidate(const CasePlan& plan, const Random& random) const;

  const Subject& subject_;
  Settings own_sizes_;
  PairTally tally_;
};

}  // namespace opvet::explorer

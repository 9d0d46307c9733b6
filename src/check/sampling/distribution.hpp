#pragma once

#include "check/sampling/dependence.hpp"
#include "check/sampling/entry_law.hpp"

namespace opvet {

// How the kernel's draws of one result differ from the baseline's.
struct DistributionComparison {
  static constexpr int kFamilies = 4;

  // That of its weightiest family.
  double weight() const;
  // A line for each family that weighs more than this and tells something new.
  std::string text_beyond(double weight) const;

  Evidence constancy;
  Evidence entries;
  Evidence pooled;
  Evidence dependence;
  Index judged = 0;   // entries
  Index varying = 0;  // of those, in the pilot
  Scores scores;
};

DistributionComparison compare_distributions(const ResultDraws& draws, DrawRounding rounding);

}  // namespace opvet

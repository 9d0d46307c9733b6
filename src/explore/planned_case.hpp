#pragma once

#include "explore/coverage.hpp"
#include "explore/taken_variant.hpp"

namespace opvet::explorer {

// A case of a run, with its results so far.
struct PlannedCase {
  ExploredCase explored() const { return ExploredCase::make(*subject, Chooser(settings)).value(); }
  // A variant that the baseline refuses is no case of the op.
  bool is_refused() const;
  // Another case would not help a device that has given up, or that the spec skips.
  bool needs_another() const;
  void count_in(Refusals& refusals) const;

  const Subject* subject;
  std::size_t subject_number;
  std::string id;
  Settings settings;
  std::string dtype;
  Index place;
  std::vector<std::optional<CaseResult>> results;  // by device
  std::map<std::size_t, TakenVariant> taken;       // by the devices that have refused it
  int mendings = 0;                                // how often a refused case was redrawn to give this one
  bool is_extra = false;                           // the search has found it, or an earlier run has left it
};

bool is_refused_by_kernel(const std::optional<CaseResult>& result);

}  // namespace opvet::explorer

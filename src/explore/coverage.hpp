#pragma once

#include <set>

#include "explore/select_subjects.hpp"

namespace opvet::explorer {

// One note for each device: by op and dtype, how many of its cases got a verdict, and why the others did not.
std::vector<std::string> coverage_notes(const Report& report, const std::optional<Shard>& shard);

// The variants of one subject that were refused, and those that were not.
struct Refusals {
  void add_taken(const Settings& settings);

  int by_baseline = 0;
  int by_kernel = 0;
  std::set<ChoiceKey> choices;         // that the kernel has refused
  std::set<std::string> beyond_opvet;  // why some calls could not be made
  int taken = 0;
  std::set<Settings> taken_sizes;
};

// What the cases of each subject kept, and what they never reached.
void add_notes_on_subjects(const Subjects& subjects, const std::map<const Subject*, Refusals>& refusals,
                           Report& report);

}  // namespace opvet::explorer

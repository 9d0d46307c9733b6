#pragma once

#include "explore/select_subjects.hpp"

namespace opvet::explorer {

// One note for each device: by op and dtype, how many of its cases got a verdict, and why the others did not.
std::vector<std::string> coverage_notes(const Report& report, const std::optional<Shard>& shard);

// What the cases of each subject kept, and what they never reached. `refused` counts the variants that were dropped.
std::vector<std::string> notes_on_subjects(const Subjects& subjects, const std::map<const Subject*, int>& refused);

}  // namespace opvet::explorer

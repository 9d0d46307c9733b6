#pragma once

#include "explore/explore.hpp"
#include "explore/subjects/subject.hpp"
#include "run/runner/case_runner.hpp"

namespace opvet::explorer {

using Subjects = std::vector<std::unique_ptr<Subject>>;

// The given cases, or else the catalogue's ops, as far as the options and the devices have them, each with the dtypes
// to explore. Throws InputError where that leaves nothing.
Subjects select_subjects(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options,
                         const CaseRunner& case_runner);

}  // namespace opvet::explorer

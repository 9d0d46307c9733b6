#pragma once

#include "run/options/options.hpp"

namespace opvet {

// One result for each case and device, in the order of the cases. Fills in all of the report but `shard` and
// `versions`. Throws InputError for a bad case, reference file or device, before anything runs.
Report run_cases(const std::vector<Case>& cases, const RunOptions& options, Observer& observer);

// What `run_cases` checks of the cases and their files before anything runs. Throws InputError.
void validate_cases(const std::vector<Case>& cases, std::uint64_t seed);

}  // namespace opvet

#pragma once

#include <functional>

#include "run/options/options.hpp"

namespace opvet {

class CaseRunner;

// Gives the result that stands in place of a failure.
using SecondLook = std::function<CaseResult(const Case&, CaseResult, const CaseRunner&, std::size_t device)>;

// One result for each case and device, in the order of the cases. Fills in all of the report but `shard` and
// `versions`. Throws InputError for a bad case, reference file or device, before anything runs.
Report run_cases(const std::vector<Case>& cases, const RunOptions& options, Observer& observer,
                 const SecondLook& second_look = {});

// What `run_cases` checks of the cases and their files before anything runs. Throws InputError.
void validate_cases(const std::vector<Case>& cases, std::uint64_t seed);

}  // namespace opvet

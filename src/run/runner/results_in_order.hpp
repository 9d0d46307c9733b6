#pragma once

#include "run/runner/case_runner.hpp"

namespace opvet {

// Fills the report with result(0) … result(count − 1), made on the runner's threads and shown to the observer.
// After an interrupt it has those that finished before, and is incomplete.
void add_results(Report& report, const CaseRunner& runner, Observer& observer, std::size_t count,
                 const std::function<CaseResult(std::size_t)>& result);

}  // namespace opvet

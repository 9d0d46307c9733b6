#pragma once

#include "explore/subjects/reference.hpp"
#include "run/runner/case_runner.hpp"

namespace opvet::explorer {

// For the variants of this case. It uses the runner's devices.
std::unique_ptr<Reference> reference_of(const Case& given, const CaseRunner& case_runner, const RunOptions& options);

}  // namespace opvet::explorer

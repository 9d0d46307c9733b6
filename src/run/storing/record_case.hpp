#pragma once

#include "run/runner/case_runner.hpp"
#include "store/cases/case_file.hpp"

namespace opvet {

// Asks the device for all that the case's checks need, and judges nothing. Nothing is stored of a case that is
// skipped or has `expect`. `given` is what the reference file has for it.
CaseResult record_case(const CaseRunner& runner, const Case& spec, std::size_t device,
                       const std::optional<StoredCase>& given, std::optional<StoredCase>& stored);

}  // namespace opvet

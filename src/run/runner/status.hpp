#pragma once

#include "result/result.hpp"

namespace opvet {

// Sets the case's status, and its message, from its checks. A result without checks is skipped.
void conclude(CaseResult& result, const std::optional<std::string>& xfail, bool strict);

}  // namespace opvet

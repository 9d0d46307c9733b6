#pragma once

#include <string>

#include "report/known.hpp"

namespace opvet {

// A test suite for each suite and device. A known failure is skipped, since it must not fail the build that reads this.
std::string to_junit(const Report& report, const Changes& changes);

}  // namespace opvet

#pragma once

#include <string>

#include "report/known.hpp"

namespace opvet {

// Always fits a GitHub comment, of 65,536 characters, and says how much it left out.
std::string to_markdown(const Report& report, const Changes& changes);

}  // namespace opvet

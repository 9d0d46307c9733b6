#pragma once

#include <string>

#include "report/known.hpp"

namespace opvet {

// One page that needs no other file. Its script, in page/, draws the JSON report that the page carries.
std::string to_html(const Report& report, const Changes& changes);

}  // namespace opvet

#pragma once

#include <string>
#include <vector>

#include "result/result.hpp"

namespace opvet {

// Rows of printable cells; the first row is the heading.
using Table = std::vector<std::vector<std::string>>;

// A column for each device and a row for each op, with counts.
Table table_by_op(const Report& report);
// A column for each device and a row for each case, with its status and the share of the allowed error that it used.
Table table_by_case(const Report& report);

}  // namespace opvet

#pragma once

#include <string>

#include "report/known.hpp"

namespace opvet {

struct TerminalStyle {
  bool colour = false;
  bool verbose = false;  // a row for every case
};

// All that a person reads after a run, but for its last line, which is `Counts::line`.
std::string to_terminal(const Report& report, const Changes& changes, TerminalStyle style);

}  // namespace opvet

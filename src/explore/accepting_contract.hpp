#pragma once

#include "result/result.hpp"
#include "run/options/options.hpp"

namespace opvet {

// The text of a contract file: the promises of the command line, loosened by those that the report's failures offer.
std::string accepting_contract(const Report& report, const RunOptions& options);

}  // namespace opvet

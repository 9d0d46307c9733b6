#pragma once

#include "result/result.hpp"
#include "spec/contract.hpp"

namespace opvet {

// Writes each contract that the report offers as the option of `opvet.check`, with the keys that are in force.
void add_advice(Report& report, const Contract& in_force);

}  // namespace opvet

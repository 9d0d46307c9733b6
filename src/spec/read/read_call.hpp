#pragma once

#include "spec/read/read_input.hpp"

namespace opvet {

// Reads what the case computes: its op or graph, its definition and its inputs. `into` has its dtype and `expect`.
// Throws OpError, with a place below the case, where the op refuses it, and SpecFault for other faults.
void read_call(const Field& field, const SpecContext& context, Case& into);

}  // namespace opvet

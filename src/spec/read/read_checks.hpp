#pragma once

#include "spec/case.hpp"
#include "spec/json/field.hpp"

namespace opvet {

// Reads how the case is judged: its checks, tolerance, `compute`, `skip` and `xfail`, and the names in `expect`.
// `into` has its graph, or its rejection. Throws SpecFault.
void read_judgement(const Field& field, Case& into);

Expectation read_expectation(const Field& field);

}  // namespace opvet

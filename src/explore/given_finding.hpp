#pragma once

#include "run/options/options.hpp"

namespace opvet {

// For a case that was judged as it is, and whose values are ordinary whatever they are. It gives a failure its kind,
// the known trade-off that it matches, and the keys that accept it.
void classify_given(Case spec, CaseResult& result, const RunOptions& run, Observer& observer);

}  // namespace opvet

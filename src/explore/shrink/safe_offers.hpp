#pragma once

#include "explore/shrink/findings.hpp"

namespace opvet::explorer {

// Takes the sorted failures of one op, on all devices. It withdraws each contract that they offer under which, with
// those before it, a `wrong` finding would no longer be wrong, or the user's own case would be left out.
void withdraw_unsafe_offers(const std::vector<Failure>& failures, const CaseRunner& runner);

}  // namespace opvet::explorer

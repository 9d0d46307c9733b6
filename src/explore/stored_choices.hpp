#pragma once

#include "explore/subjects/explored_case.hpp"
#include "result/result.hpp"

// A case as a report stores it.
namespace opvet::explorer {

StoredChoices stored_choices(const Settings& settings);

// Nothing for null, and where this run has no such case, as after a change of the spec or the contract.
std::optional<ExploredCase> replayed(const Subject& subject, const StoredChoices* stored);

}  // namespace opvet::explorer

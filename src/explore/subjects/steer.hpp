#pragma once

#include "explore/subjects/subject.hpp"

namespace opvet::explorer {

// Changes of sizes and ranks that bring the outline of these choices inside the subject's contract. Nothing where it
// finds none. Throws as Subject::outline does.
std::optional<Settings> settings_inside_contract(const Subject& subject, const Chooser& chooser, DType dtype);

}  // namespace opvet::explorer

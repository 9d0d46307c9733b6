#pragma once

#include "explore/subjects/reference.hpp"

namespace opvet::explorer {

// Puts NaN into entries of one input that the reference never reads, such as the slots of a cache beyond a sequence's
// length. It finds them in blocks, by a limited number of calls, so it may miss some.
void spoil_unread_entries(Case& spec, std::size_t input, const Reference& reference);

}  // namespace opvet::explorer

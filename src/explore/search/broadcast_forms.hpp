#pragma once

#include "explore/subjects/broadcast_input.hpp"

namespace opvet::explorer {

enum class FormReply : std::uint8_t { reference_refuses, kernels_agree, kernels_do_not };

// The other shapes of this input that the kernels answer for. Most kernels assume the shapes of their example, and do
// not check them. So one answers for shorter axes only if it is right with all of them at 1, and for longer ones only
// if it is right with all of them at full length. `reply` tries one shape.
std::vector<Settings> broadcast_forms(const BroadcastInput& input,
                                      const std::function<FormReply(const Settings&)>& reply);

}  // namespace opvet::explorer

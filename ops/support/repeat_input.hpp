#pragma once

#include <algorithm>

#include "oracle/oracle_call.hpp"

namespace opvet {

// The first output becomes the first input. A screen may have given both one memory.
template <class Real>
void repeat_input(OracleCall<Real>& call) {
  if (call.in[0].data() != call.out[0].data()) std::ranges::copy(call.in[0], call.out[0].begin());
}

}  // namespace opvet

#pragma once

#include "base/vector_code.hpp"
#include "oracle/oracle_call.hpp"

namespace opvet {

// For the few oracles that take most of a large case's time. Each is compiled three times.
template <class Lambda>
Op::Oracle vector_oracle_of(Lambda /*lambda*/) {
  return {[](OracleCall<double>& call) { in_vector_code([&call] { Lambda()(call); }); },
          [](OracleCall<long double>& call) { Lambda()(call); }};
}

}  // namespace opvet

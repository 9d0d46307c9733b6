#pragma once

#include "check/trial/variables.hpp"

// Forward-mode derivatives: how the results change along one random direction of each input.
namespace opvet {

struct JvpProduct {
  Variable variable;
  Tensor direction;
  Places results;  // of the case, one for each of the computation's
  Computation computation;
};

// Those that the check runs on a device.
std::vector<JvpProduct> jvp_products(Trial& trial);

Verdicts check_jvp(Trial& trial);

}  // namespace opvet

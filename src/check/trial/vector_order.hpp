#pragma once

#include "check/trial/free_values.hpp"

namespace opvet {

// The permutations that bring a definition nearest to a kernel's results. Entry (i, j) puts vector i in place j.
// The free values of `fit` are those matrices, and an angle for each vector.
Tensor nearest_orders(FreeValues& fit, const Tensor& identities);

}  // namespace opvet

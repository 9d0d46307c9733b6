#pragma once

#include "check/trial/free_values.hpp"

namespace opvet {

// The angles that bring a definition nearest to a kernel's results. Where `is_sign` is not 0, an angle is 0 or ±π.
Tensor nearest_angles(FreeValues& fit, const Tensor& is_sign);

}  // namespace opvet

#pragma once

#include "check/trial/free_values.hpp"

namespace opvet {

// The unitary matrices, as pairs, that turn a definition's further vectors nearest to a kernel's.
Tensor nearest_unitaries(FreeValues& fit, const Tensor& identities);

}  // namespace opvet

#pragma once

#include <string>
#include <vector>

#include "tensor/tensor.hpp"

namespace opvet {

// actual = expected, for two float64 stacks of matrices. It is judged by LAPACK's residual ratio of each matrix,
// ‖actual − expected‖₁ / (scale · ε).
struct Identity {
  std::string name;
  Tensor actual;
  Tensor expected;
  std::vector<double> scales;      // one a matrix; 0 where it must hold exactly
  bool is_reconstruction = false;  // an explicit tolerance applies to it
};

}  // namespace opvet

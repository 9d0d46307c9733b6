#pragma once

#include "support/product.hpp"

namespace opvet {

// Adds x·y to `out`, which is packed, at nearly the speed of a BLAS. Unless `amplitudes` is null, it holds zeros and
// gets a lower bound of SumModel's amplitudes.
void multiply_quickly(MatrixView<double> x, MatrixView<double> y, double* out, const Arithmetic& arithmetic,
                      double* amplitudes);

}  // namespace opvet

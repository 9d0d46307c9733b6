#pragma once

#include "support/product.hpp"

namespace opvet {

// Adds to each entry of x y the noise and the bias of the arithmetic's matrix unit. With `starts`, it adds those that
// come from starting each sum there instead.
template <class Real>
void add_matrix_unit_errors(MatrixView<Real> x, MatrixView<Real> y, const Real* starts, const Arithmetic& arithmetic,
                            Real* amplitudes, Real* biases);

}  // namespace opvet

#pragma once

#include "support/product.hpp"

namespace opvet {

// Adds x·y to `out`, which is packed, at the speed of a BLAS. Each sum takes its terms in order. Unless `peaks` is
// null, each of its entries rises to the size of some of that sum's partial sums, of which the last is the sum itself.
void add_blocked_product(MatrixView<double> x, MatrixView<double> y, double* out, double* peaks);

}  // namespace opvet

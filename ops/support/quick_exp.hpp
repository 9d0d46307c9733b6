#pragma once

#include <span>

namespace opvet {

// eˣ to 13 digits, several times faster than the library. A result below 1e-307 is 0.
void exp_quickly(std::span<const double> x, double* out);

}  // namespace opvet

#pragma once

#include <span>

#include "tensor/dtype.hpp"

namespace opvet {

// Reads values.size() entries of `dtype`. Exact, but for an int64 beyond 2^53.
void widen(DType dtype, const std::byte* entries, std::span<double> values);
// Writes values.size() entries of `dtype`. Floats round once, ties to even; integers saturate.
void narrow(std::span<const double> values, DType dtype, std::byte* entries);

double round_to(DType dtype, double value);

}  // namespace opvet

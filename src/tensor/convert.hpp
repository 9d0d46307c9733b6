#pragma once

#include <span>

#include "tensor/dtype.hpp"

namespace opvet {

// Reads values.size() entries of `dtype`. Exact, but for an integer beyond 2^53.
void widen(DType dtype, const std::byte* entries, std::span<double> values);
// Writes values.size() entries of `dtype`. Floats round once, ties to even; integers saturate.
void narrow(std::span<const double> values, DType dtype, std::byte* entries);

double round_to(DType dtype, double value);

// The 64 bits of a whole number of any integer dtype. The largest uint64 may have been rounded up to 2⁶⁴.
inline std::uint64_t bits_of_integer(long double value) {
  if (value >= 0x1p64L) return UINT64_MAX;
  return value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) : static_cast<std::uint64_t>(value);
}

}  // namespace opvet

#pragma once

#include <complex>
#include <span>

#include "graph/var.hpp"

// Complex numbers as reals, with the real and the imaginary part along the last axis.
namespace opvet {

template <class Real>
std::complex<Real> pair_at(std::span<const Real> parts, std::size_t entry) {
  return {parts[2 * entry], parts[2 * entry + 1]};
}

// The shape of the first input. Throws OpError unless its last axis has two entries.
std::vector<Shape> shape_of_pairs(const Signature& signature);

// These two keep the last axis, and as_pairs joins them along it.
Var real_part(Var z);
Var imaginary_part(Var z);
Var as_pairs(Var real, Var imaginary);
Var conjugate(Var z);
Var complex_product(Var z, Var w);

}  // namespace opvet

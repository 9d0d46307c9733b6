#include "support/complex_pairs.hpp"

#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {

std::vector<Shape> shape_of_pairs(const Signature& signature) {
  const Shape& shape = signature.shape(0);
  if (shape.empty() || (shape.back() != 2 && shape.back() != kUnknown))
    reject("/inputs/z", "takes z with a last axis of 2, for the real and the imaginary part");
  return {shape};
}

Var real_part(Var z) { return sliced(z, z.rank() - 1, 0, 1); }

Var imaginary_part(Var z) { return sliced(z, z.rank() - 1, 1, 2); }

Var as_pairs(Var real, Var imaginary) { return emit("concat", {real, imaginary}, {{"axis", real.rank() - 1}}); }

Var conjugate(Var z) { return as_pairs(real_part(z), -imaginary_part(z)); }

Var complex_product(Var z, Var w) {
  const Var a = real_part(z);
  const Var b = imaginary_part(z);
  const Var c = real_part(w);
  const Var d = imaginary_part(w);
  return as_pairs(a * c - b * d, a * d + b * c);
}

}  // namespace opvet

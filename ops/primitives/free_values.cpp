// What a complex decomposition leaves to a kernel. check/trial/fitted_definition.cpp fits these to its results.
#include "support/describe.hpp"
#include "support/linalg.hpp"
#include "support/oracles.hpp"
#include "support/repeat_input.hpp"

namespace opvet {
namespace {

const RegisterOp kFreeAngle(Op{
    .name = "prim.free_angle",
    .summary = "x; in a definition, a kernel may take any other angles, but only 0 or π where is_sign holds",
    .example = R"({"inputs": {"x": [3, 5]}})",
    .inputs = {{.name = "x", .differentiable = false},
               {.name = "is_sign", .optional = true, .differentiable = false, .dtype = DType::boolean}},
    .shapes = [](const Signature& s) -> Shapes {
      if (s.has(1) && !same_shape(s.shape(1), s.shape(0)))
        reject("/inputs/is_sign", fmt::format("takes the shape of x, not {}", to_text(s.shape(1))));
      return {s.shape(0)};
    },
    .oracle = oracle_of([](auto& call) { repeat_input(call); }),
    .exact = true,
    .hides_slope = true,
});

// Identities of this size, whose entries each have `parts` numbers.
template <class Real>
void fill_identities(std::span<Real> stack, Index size, Index parts) {
  for (Index row = 0; row * size * parts < std::ssize(stack); ++row) stack[(row * size + row % size) * parts] = 1;
}

const RegisterOp kFreeOrder(Op{
    .name = "prim.free_order",
    .summary = "an identity for each row of free angles; in a definition, a kernel may take any other permutation",
    .example = R"({"inputs": {"angles": [2, 3]}})",
    .inputs = {{.name = "angles", .differentiable = false}},
    .shapes = [](const Signature& s) -> Shapes {
      const Shape& angles = ranked(s, 0, "angles", 1);
      return {joined(angles, {angles.back()})};
    },
    .oracle = oracle_of([](auto& call) { fill_identities(call.out[0], call.shape(0).back(), 1); }),
    .exact = true,
});

const RegisterOp kFreeUnitary(Op{
    .name = "prim.free_unitary",
    .summary = "a complex identity for each row of x, as pairs; in a definition, a kernel may take any unitary matrix",
    .example = R"({"inputs": {"x": [2, 3]}})",
    .inputs = {{.name = "x", .differentiable = false}},
    .shapes = [](const Signature& s) -> Shapes {
      const Shape& x = ranked(s, 0, "x", 1);
      return {joined(x, {x.back(), 2})};
    },
    .oracle = oracle_of([](auto& call) { fill_identities(call.out[0], call.shape(0).back(), 2); }),
    .exact = true,
});

}  // namespace
}  // namespace opvet

// The phase of a complex vector of a decomposition. check/trial/vector_phases.cpp fits it to a kernel.
#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/oracles.hpp"
#include "support/repeat_input.hpp"

namespace opvet {
namespace {

const RegisterOp kFreeAngle(elementwise({
    .name = "prim.free_angle",
    .summary = "x; in a definition, a kernel may take any other angles",
    .inputs = {{.name = "x", .differentiable = false}},
    .oracle = oracle_of([](auto& call) { repeat_input(call); }),
    .exact = true,
    .hides_slope = true,
}));

}  // namespace
}  // namespace opvet

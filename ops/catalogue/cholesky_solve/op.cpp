#include "support/formulas.hpp"
#include "support/linalg.hpp"

namespace opvet {
namespace {

Var lower_factor(Var y, const Attrs& attrs) { return attrs.flag("upper") ? swapped(y) : y; }

Var cholesky_solve_formula(const Forward& f) {
  const Var factor = lower_factor(f.in[1], f.attrs);
  return triangular_solve(swapped(factor), triangular_solve(factor, f.in[0], false), true);
}

// dL = −tril((dx outᵀ + out dxᵀ) L)
Vars cholesky_solve_rule(const Backward& b) {
  const Var d_x = emit("cholesky_solve", {b.d_out[0], b.in[1]}, b.attrs);
  const Var outer = matmul(d_x, b.out[0], false, true);
  const Var d_factor =
      triangle(-matmul(outer + swapped(outer), triangle(lower_factor(b.in[1], b.attrs), false)), false);
  return {sum_to(d_x, b.in[0].shape()), sum_to(lower_factor(d_factor, b.attrs), b.in[1].shape())};
}

std::vector<Identity> cholesky_solve_identities(const Signature& s, const Tensors& in, const Tensors& out) {
  const bool upper = s.attrs.flag("upper");
  Tensors factors{stack_triangle(in[1], upper)};
  factors.insert(upper ? factors.begin() : factors.end(), stack_transpose(factors[0]));
  return {residual(factors, out[0], in[0], s.float_dtype())};
}

const RegisterOp kCholeskySolve(
    on_matrices({
                    .name = "cholesky_solve",
                    .summary = "solves (y yᵀ) out = x, or (yᵀ y) out = x if upper; only y's triangle is read",
                    .example = R"({"inputs": {"x": [4, 3], "y": [4, 4]}})",
                    .inputs = {{"x"}, {"y"}},
                    .attrs = {flag_attr("upper")},
                    .shapes = [](const Signature& s) -> Shapes {
                      const Shape& right = ranked(s, 0, "x", 2);
                      return {solution_shape(square_shape(s, 1, "y"), right)};
                    },
                    .draw = [](Draw& draw) { draw_system(draw, "y", "x"); },
                    .formula = cholesky_solve_formula,
                    .rule = cholesky_solve_rule,
                    .identities = cholesky_solve_identities,
                },
                1, triangular_matrix));

}  // namespace
}  // namespace opvet

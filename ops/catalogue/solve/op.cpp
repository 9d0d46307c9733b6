// solve and inv.
#include "support/formulas.hpp"
#include "support/lu.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

// Substitution rounds anew for each column, at the size of the terms of a·x. Where those or x overflow, an infinity
// spreads through the column in a way that depends on the method. Both may also be flushed to zero.
template <class Real>
void add_substitution_errors(OracleCall<Real>& call, Index matrix, Index which, Matrix<Real>& right) {
  const Index n = right.rows;
  Matrix<Real> sizes(call.exact_out[0], which, n, right.columns);
  const auto flushed = [&](Real size) { return std::min<Real>(size, call.arithmetic.tiny) / 2; };
  for (Real& entry : sizes.entries) entry = std::fabs(entry) + flushed(std::fabs(entry)) / call.arithmetic.unit;
  const Matrix<Real> errors = product(Matrix<Real>(call.inner_amplitude, matrix, n, n).view(), sizes.view());
  const double root = std::sqrt(static_cast<double>(n));
  for (std::size_t i = 0; i < errors.entries.size(); ++i) {
    const Real terms = errors.entries[i] / (elimination_roundings(n) * call.arithmetic.unit);
    const bool overflows = n > 1 && std::max(2 * terms, sizes.entries[i]) > call.arithmetic.largest;
    right.entries[i] += overflows ? kNaN : (errors.entries[i] / root + root * flushed(terms)) * call.noise();
  }
}

template <class Real>
void solve_oracle(OracleCall<Real>& call) {
  const Index n = call.shapes[0].end()[-2];
  const Index count = call.shapes[0].back();
  const std::vector<Index> matrices = broadcast_matrices(call.shape(0), call.shapes[0]);
  const std::vector<Index> rights = broadcast_matrices(call.shape(1), call.shapes[0]);
  for (Index which = 0; which < std::ssize(matrices); ++which) {
    const Elimination<Real> lu(call, matrices[which]);
    bool is_invertible = true;
    for (Index i = 0; i < n; ++i) is_invertible &= lu.pivot(i) != 0 && std::isfinite(lu.pivot(i));
    if (!is_invertible) {
      refuse_matrix(call, which, fmt::format("matrix {} must be finite and invertible, and is not", matrices[which]));
      continue;
    }
    Matrix<Real> right(call.in[1], rights[which], n, count);
    if (call.pass == Pass::sample) add_substitution_errors(call, matrices[which], which, right);
    lu.solve(right).store(call.out[0], which);
    if (call.pass == Pass::sample) drop_if_unstable(call, which, n * count);
  }
  round_output(call, [&](std::size_t i) { return call.out[0][i]; });
}

const RegisterOp kSolve(on_matrices(
    {
        .name = "solve",
        .summary = "solves a out = b",
        .example = R"({"inputs": {"a": [4, 4], "b": [4, 3]}})",
        .inputs = {{"a"}, {"b"}},
        .shapes = [](const Signature& s) -> Shapes {
          return {solution_shape(square_shape(s, 0, "a"), ranked(s, 1, "b", 2))};
        },
        .draw = [](Draw& draw) { draw_system(draw, "a", "b"); },
        .oracle = oracle_of([](auto& call) { solve_oracle(call); }),
        .rule = [](const Backward& b) -> Vars {
          const Var d_right = emit("solve", {swapped(b.in[0]), b.d_out[0]});
          return {sum_to(-matmul(d_right, b.out[0], false, true), b.in[0].shape()), sum_to(d_right, b.in[1].shape())};
        },
        .identities = [](const Signature& s, const Tensors& in, const Tensors& out) -> std::vector<Identity> {
          return {residual({in[0]}, out[0], in[1], s.float_dtype())};
        },
    },
    0, invertible_matrix));

// A stable inverse is sure of a small residual on one side only, and methods differ in which.
std::vector<Identity> inv_identities(const Signature& s, const Tensors& in, const Tensors& out) {
  const Index n = s.shape(0).back();
  const Tensor unit = Tensor::from_values(DType::float64, {n, n}, Matrix<double>::identity(n, n).entries);
  Identity right = residual({in[0]}, out[0], unit, s.float_dtype());
  const Tensor left = stack_product(out[0], in[0]);
  for (Index which = 0; which < matrix_count(s.shape(0)); ++which) {
    const auto error = [&](const Tensor& product) {
      Matrix<double> difference(product.entries<double>(), which, n, n);
      add_multiple<double>(difference.entries, -1, unit.entries<double>());
      return dot(difference.entries, difference.entries);
    };
    if (error(left) < error(right.actual))
      Matrix<double>(left.entries<double>(), which, n, n).store(right.actual.entries<double>(), which);
  }
  return {right};
}

Var inv_formula(const Forward& f) { return emit("solve", {f.in[0], identity_like(f.in[0], f.shape.back())}); }

Vars inv_rule(const Backward& b) { return {-matmul(b.out[0], matmul(b.d_out[0], b.out[0], false, true), true)}; }

const RegisterOp kInv(on_matrices({.name = "inv",
                                   .summary = "the inverse of x",
                                   .example = R"({"inputs": {"x": [4, 4]}})",
                                   .inputs = {{"x"}},
                                   .shapes = [](const Signature& s) -> Shapes { return {square_shape(s, 0, "x")}; },
                                   .draw = draw_square,
                                   .formula = inv_formula,
                                   .rule = inv_rule,
                                   .identities = inv_identities},
                                  0, invertible_matrix));

}  // namespace
}  // namespace opvet

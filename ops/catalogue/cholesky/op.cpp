#include "support/decisions.hpp"
#include "support/formulas.hpp"
#include "support/linalg.hpp"
#include "support/matrix.hpp"

namespace opvet {
namespace {

// The lower factor of the symmetric part of x, if that is positive definite.
template <class Real>
std::optional<Matrix<Real>> cholesky_factor(const Matrix<Real>& x) {
  Matrix<Real> factor(x.rows, x.rows);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const Real rest = (x(i, j) + x(j, i)) / 2 - dot(factor.row(i).first(j), factor.row(j).first(j));
      if (!std::isfinite(rest) || (i == j && rest <= 0)) return std::nullopt;
      factor(i, j) = i == j ? std::sqrt(rest) : rest / factor(j, j);
    }
  }
  return factor;
}

// A kernel factors x plus noise of (2 + √n) c |L||Lᵀ|.
template <class Real>
void keep_cholesky_error(OracleCall<Real>& call, Matrix<Real> factor) {
  for (Real& entry : factor.entries) entry = std::fabs(entry);
  const Real unit = elimination_roundings(factor.rows) * call.arithmetic.unit;
  for (Index i = 0; i < factor.rows; ++i) {
    for (Index j = 0; j < factor.rows; ++j) call.inner_amplitude.push_back(unit * dot(factor.row(i), factor.row(j)));
  }
}

// What becomes of a matrix that is not positive definite.
enum class Breakdown : std::uint8_t { is_error, is_undecided };

template <class Real>
void leave_factor_undecided(OracleCall<Real>& call, Index which, Index entries) {
  std::ranges::fill(call.out[0].subspan(which * entries, entries), kNaN);
  if (call.pass == Pass::exact) call.inner_amplitude.insert(call.inner_amplitude.end(), entries, kNaN);
}

template <class Real>
void cholesky_oracle(OracleCall<Real>& call, Breakdown breakdown) {
  const Index n = call.shape(0).back();
  for (Index which = 0; which < matrix_count(call.shape(0)); ++which) {
    Matrix<Real> x(call.in[0], which, n, n);
    if (call.pass == Pass::sample) x.shake(call.inner_amplitude, which, call.noise);
    const std::optional<Matrix<Real>> factor = cholesky_factor(x);
    if (!factor && breakdown == Breakdown::is_undecided) {
      leave_factor_undecided(call, which, n * n);
      continue;
    }
    if (!factor) {
      refuse_matrix(call, which, fmt::format("cholesky takes a positive definite x, and matrix {} is not", which));
      continue;
    }
    if (call.pass == Pass::exact) keep_cholesky_error(call, *factor);
    (call.attrs().flag("upper") ? factor->transposed() : *factor).store(call.out[0], which);
  }
  if (breakdown == Breakdown::is_undecided)
    leave_to_convention(call, [&](std::size_t i) { return std::isnan(call.exact_out[0][i]); });
}

// L⁻ᵀ Φ L⁻¹, where Φ is half of the mirrored lower triangle of Lᵀ dL.
Vars cholesky_rule(const Backward& b) {
  const bool upper = b.attrs.flag("upper");
  const Var factor_t = upper ? b.out[0] : swapped(b.out[0]);
  const Index n = factor_t.size(-1);
  const Var inner = matmul(factor_t, b.d_out[0], false, upper);
  const Var mirrored = 0.5 * (triangle(inner, false) + swapped(masked(inner, lower_mask(n, n, -1))));
  const Var gradient = triangular_solve(factor_t, swapped(triangular_solve(factor_t, mirrored, true)), true);
  return {0.5 * (gradient + swapped(gradient))};
}

const RegisterOp kCholesky(on_matrices(
    {
        .name = "cholesky",
        .summary = "the factor of a symmetric positive definite x = out outᵀ, or outᵀ out if upper",
        .example = R"({"inputs": {"x": [4, 4]}})",
        .inputs = {{"x"}},
        .attrs = {flag_attr("upper")},
        .shapes = [](const Signature& s) -> Shapes { return {square_shape(s, 0, "x")}; },
        .draw = draw_square,
        .oracle = oracle_of([](auto& call) { cholesky_oracle(call, Breakdown::is_error); }),
        .rule = cholesky_rule,
        .identities = [](const Signature& s, const Tensors& in, const Tensors& out) -> std::vector<Identity> {
          const bool upper = s.attrs.flag("upper");
          return {reconstruction(stack_product(out[0], out[0], upper, !upper), in[0]),
                  triangularity("out", out[0], upper)};
        },
    },
    0, [](const Attrs&) {
      return Needs{.fill = {.structure = Structure::spd, .condition = 10}, .read = Structure::spd, .invertible = true};
    }));

// For traces. Rounding may take a library through a matrix that is not quite definite, and some only report a
// breakdown.
const RegisterOp kCholeskyOfAny(Op{
    .name = "prim.cholesky",
    .summary = "as cholesky; any answer passes for a matrix that is not positive definite",
    .example = R"({"inputs": {"x": [4, 4]}})",
    .inputs = {{.name = "x", .specials = Specials::none}},
    .attrs = {flag_attr("upper")},
    .dtypes = {DType::float32, DType::float64},
    .shapes = [](const Signature& s) -> Shapes { return {square_shape(s, 0, "x")}; },
    .needs = [](const Signature& s, std::size_t input) { return find_op("cholesky")->needs(s, input); },
    .work = [](const Signature& s, const Shapes& out) { return find_op("cholesky")->work(s, out); },
    .oracle = oracle_of([](auto& call) { cholesky_oracle(call, Breakdown::is_undecided); }),
    .marks = true,
    .rule = cholesky_rule,
});

}  // namespace
}  // namespace opvet

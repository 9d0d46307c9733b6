// Functions of matrices that the catalogue lacks.
#include "support/formulas.hpp"
#include "support/lu.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

Shapes one_square(const Signature& s) { return {square_shape(s, 0, "x")}; }

template <class Real>
void mirror_oracle(OracleCall<Real>& call) {
  const std::size_t n = call.shape(0).back();
  const bool upper = call.attrs().flag("upper");
  fill_output(call, [&](std::size_t at) {
    const std::size_t i = at / n % n;
    const std::size_t j = at % n;
    return call.in[0][(i < j) == upper ? at : at - (i * n + j) + (j * n + i)];
  });
}

const RegisterOp kSymmetric(Op{
    .name = "prim.symmetric",
    .summary = "the symmetric matrix that has x's lower or upper triangle; its gradient is symmetric too",
    .example = R"({"inputs": {"x": [4, 4]}})",
    .inputs = {{"x"}},
    .attrs = {flag_attr("upper")},
    .shapes = one_square,
    .needs =
        [](const Signature&, std::size_t) {
          return Needs{.fill = {.structure = Structure::symmetric}, .read = Structure::symmetric};
        },
    .oracle = oracle_of([](auto& call) { mirror_oracle(call); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars { return {0.5 * (b.d_out[0] + swapped(b.d_out[0]))}; },
});

Vars free_triangle_rule(const Backward& b) {
  const Var d = b.d_out[0];
  const Tensor is_read =
      b.attrs.flag("upper") ? upper_mask(d.size(-1), d.size(-1)) : lower_mask(d.size(-1), d.size(-1));
  return {undecided_at_infinity(d, masked(constant(d, 0), is_read, kInfinity), true)};
}

const RegisterOp kFreeTriangle(Op{
    .name = "prim.free_triangle",
    .summary = "x, whose gradient may be anything outside its lower or upper triangle",
    .example = R"({"inputs": {"x": [1, 1]}})",
    .inputs = {{"x"}},
    .attrs = {flag_attr("upper")},
    .shapes = one_square,
    .oracle = oracle_of([](auto& call) { std::ranges::copy(call.in[0], call.out[0].begin()); }),
    .exact = true,
    .rule = free_triangle_rule,
});

template <class Real>
void log_det_oracle(OracleCall<Real>& call) {
  const Index n = call.shape(0).back();
  std::vector<Real> terms(call.out[0].size());
  for (Index which = 0; which < std::ssize(terms); ++which) {
    const Elimination<Real> lu(call, which);
    Real& sign = call.out[1][which] = lu.is_odd() ? -1 : 1;
    for (Index i = 0; i < n; ++i) {
      const Real logarithm = std::log(std::fabs(lu.pivot(i)));
      call.out[0][which] += logarithm;
      terms[which] += 1 + std::fabs(logarithm);
      sign *= lu.pivot(i) == 0 ? 0 : lu.pivot(i) / std::fabs(lu.pivot(i));
    }
    // A determinant whose error reaches its size may be 0, or have either sign.
    const bool may_vanish =
        call.pass == Pass::sample &&
        !(call.arithmetic.deviations * std::fabs(call.out[0][which] - call.exact_out[0][which]) < 1);
    if (may_vanish) call.out[0][which] = sign = kNaN;
  }
  round_output(call, [&](std::size_t i) { return terms[i]; });
}

const RegisterOp kLogDet(
    on_matrices({
                    .name = "prim.slogdet",
                    .summary = "ln |det x|, and the determinant's sign",
                    .example = R"({"inputs": {"x": [2, 4, 4]}})",
                    .inputs = {{"x"}},
                    .outputs = {"log", "sign"},
                    .shapes = [](const Signature& s) { return Shapes(2, without_last(square_shape(s, 0, "x"), 2)); },
                    .oracle = oracle_of([](auto& call) { log_det_oracle(call); }),
                    .rule = [](const Backward& b) -> Vars {
                      return {b.d_out[0] ? as_column(as_column(b.d_out[0])) * swapped(emit("inv", b.in)) : Var()};
                    },
                },
                0, [](const Attrs&) { return Needs{.fill = {.condition = 10}}; }));

// For a norm up to 1, the next term of Taylor's series is below a rounding of long double.
constexpr int kTermsOfExp = 21;
// Kernels take several products, or a solve, for the exponential of such a matrix, and cut its series off at the size
// of its largest entry.
constexpr double kRoundingsOfSmallExp = 4;

// By scaling and squaring. A sample has the errors of the series, which the squares carry on, and their own.
template <class Real>
Matrix<Real> exponential(Matrix<Real> x, OracleCall<Real>& call) {
  const Index n = x.rows;
  const auto size_of_entry = [](Real entry) { return std::fabs(entry); };
  Real norm = 0;
  for (Index i = 0; i < n; ++i)
    norm = std::max(norm, std::transform_reduce(x.row(i).begin(), x.row(i).end(), Real(0), std::plus(), size_of_entry));
  const int squarings = norm > 1 ? std::ilogb(norm) + 1 : 0;
  for (Real& entry : x.entries) entry = std::ldexp(entry, -squarings);
  Matrix<Real> power = Matrix<Real>::identity(n, n);
  for (int term = kTermsOfExp; term > 0; --term) {
    power = product(x.view(), power.view()).template as<Real>(Real(1) / term);
    for (Index i = 0; i < n; ++i) power(i, i) += 1;
  }
  const double unit = call.pass == Pass::sample ? call.arithmetic.unit : 0;
  for (Real& entry : power.entries) entry += kRoundingsOfSmallExp * unit * call.noise();
  for (int step = 0; step < squarings; ++step) {
    Matrix<Real> sizes = power;
    power = product(power.view(), power.view());
    if (unit == 0) continue;
    std::ranges::transform(sizes.entries, sizes.entries.begin(), size_of_entry);
    power.shake(product(sizes.view(), sizes.view()).template as<Real>(unit).entries, 0, call.noise);
  }
  return power;
}

template <class Real>
void matrix_exp_oracle(OracleCall<Real>& call) {
  const Index n = call.shape(0).back();
  for (Index which = 0; which < matrix_count(call.shape(0)); ++which) {
    const Matrix<Real> x(call.in[0], which, n, n);
    if (!x.is_finite()) {
      refuse_matrix(call, which, "prim.matrix_exp got a matrix that is not finite");
      continue;
    }
    const Matrix<Real> power = exponential(x, call);
    power.store(call.out[0], which);
    // An infinity in one square spreads through the next as NaN.
    const auto overflows = [&](Real entry) { return !(std::fabs(entry) < call.arithmetic.largest); };
    if (call.pass == Pass::sample && std::ranges::any_of(power.entries, overflows))
      std::ranges::fill(call.out[0].subspan(which * n * n, n * n), kNaN);
  }
  if (call.pass == Pass::exact) call.inner_amplitude = {static_cast<Real>(call.arithmetic.unit)};
}

// The upper right block of the exponential of [[xᵀ, d], [0, xᵀ]]. It is linear in d, which is scaled to about 1.
Vars matrix_exp_rule(const Backward& b) {
  const Var x = swapped(b.in[0]);
  const Index n = x.size(-1);
  const auto beside = [](Var first, Var second, Index axis) {
    return emit("concat", {first, second}, {{"axis", axis}});
  };
  const Var scale = emit("_binade", {peak(emit("abs", b.d_out), {-2, -1})});
  const Var blocks =
      beside(beside(x, emit("_rescale", {b.d_out[0], scale}), -1), beside(filled(x, x.shape(), 0), x, -1), -2);
  return {scale * sliced(sliced(emit("prim.matrix_exp", {blocks}), -2, 0, n), -1, n, 2 * n)};
}

const RegisterOp kMatrixExp(on_matrices(
    {
        .name = "prim.matrix_exp",
        .summary = "the exponential of a matrix",
        .example = R"({"inputs": {"x": [2, 3, 3]}})",
        .inputs = {{"x"}},
        .shapes = one_square,
        .work = [](const Signature& s,
                   const Shapes&) { return 2.0 * kTermsOfExp * count_of(s.shape(0)) * s.shape(0).back(); },
        .oracle = oracle_of([](auto& call) { matrix_exp_oracle(call); }),
        .rule = matrix_exp_rule,
    },
    0, any_matrix));

Var pseudoinverse_formula(const Forward& f) {
  const Vars svd = emit_all("svd", {f.in[0]});
  const Var one = constant(svd[1], 1);
  const Var inverses = emit("where", {f.in[1], one, constant(one, 0)}) / emit("where", {f.in[1], svd[1], one});
  return matmul(svd[2], svd[0] * as_row(inverses), true, true);
}

// Golub and Pereyra's, for a constant rank. Unlike that of the singular vectors, it holds where values repeat.
Vars pseudoinverse_rule(const Backward& b) {
  const Var x = b.in[0];
  const Var p = b.out[0];
  const Var d_t = swapped(b.d_out[0]);
  const Var by_columns = matmul(matmul(d_t, p), p, false, true);
  const Var by_rows = matmul(p, matmul(p, d_t), true);
  return {by_columns - matmul(matmul(x, p), by_columns) + by_rows - matmul(by_rows, matmul(p, x)) -
          matmul(p, matmul(b.d_out[0], p, false, true), true)};
}

const RegisterOp kPseudoinverse(Op{
    .name = "prim.pinv",
    .summary = "the pseudoinverse of x, from those of its descending singular values that `kept` flags",
    .example = R"({"inputs": {"x": [5, 3], "kept": [3]}})",
    .inputs =
        {{.name = "x", .specials = Specials::none},
         {.name = "kept", .differentiable = false, .dtype = DType::boolean, .fill = {Distribution::integers, 1, 1}}},
    .dtypes = {DType::float32, DType::float64},
    .shapes = [](const Signature& s) -> Shapes {
      const Shape& x = ranked(s, 0, "x", 2);
      const Shape batch = without_last(x, 2);
      require_broadcasts_to(s.shape(1), joined(batch, {shorter_side(x.end()[-2], x.back())}), "kept");
      return {joined(batch, {x.back(), x.end()[-2]})};
    },
    .formula = pseudoinverse_formula,
    .rule = pseudoinverse_rule,
});

}  // namespace
}  // namespace opvet

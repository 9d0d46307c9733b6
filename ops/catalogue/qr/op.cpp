#include "support/formulas.hpp"
#include "support/linalg.hpp"
#include "support/matrix.hpp"

namespace opvet {
namespace {

// A reflection rounds its vector, a dot product, a scaling and a subtraction, however short the column.
constexpr double kRoundingsOfReflection = 4;
// An entry of q has the errors of finding the reflections, and those of multiplying them together.
constexpr double kRoundingsOfFormingQ = 2 * kRoundingsOfReflection;

// A kernel factors its matrix plus noise of (4 + √m) c ‖column‖ on each entry.
template <class Real>
void keep_column_errors(OracleCall<Real>& call, const Matrix<Real>& columns) {
  for (Index j = 0; j < columns.rows; ++j) {
    const Real norm = std::sqrt(dot(columns.row(j), columns.row(j)));
    call.inner_amplitude.insert(
        call.inner_amplitude.end(), columns.columns,
        (kRoundingsOfReflection + std::sqrt(static_cast<double>(columns.columns))) * call.arithmetic.unit * norm);
  }
}

// From the first column that depends on those before it, q is any orthonormal completion.
template <class Real>
void leave_dependent_columns_open(const OracleCall<Real>& call, Index which, Matrix<Real>& q_columns, Matrix<Real>& r) {
  const Matrix<Real> exact(call.exact_out[1], which, r.rows, r.columns);
  const Index m = q_columns.columns;
  Index first = 0;
  while (first < r.rows && std::fabs(exact(first, first)) >
                               2 * call.arithmetic.deviations * call.inner_amplitude[(which * r.columns + first) * m])
    ++first;
  for (Index i = first; i < r.rows; ++i) {
    std::ranges::fill(q_columns.row(i), kNaN);
    std::ranges::fill(r.row(i).subspan(i), kNaN);
  }
}

template <class Real>
void qr_oracle(OracleCall<Real>& call) {
  const Index m = call.shape(0).end()[-2];
  const Index n = call.shape(0).back();
  const Index k = std::min(m, n);
  for (Index which = 0; which < matrix_count(call.shape(0)) && k > 0; ++which) {
    Matrix<Real> columns = Matrix<Real>(call.in[0], which, m, n).transposed();
    if (!columns.is_finite()) {
      refuse_matrix(call, which, "qr got a matrix that is not finite");
      continue;
    }
    if (call.pass == Pass::exact) keep_column_errors(call, columns);
    if (call.pass == Pass::sample) columns.shake(call.inner_amplitude, which, call.noise);
    Matrix<Real> q_columns = householder(columns, k);
    Matrix<Real> r(columns.transposed().entries, 0, k, n);
    if (call.pass == Pass::sample) {
      for (Real& entry : q_columns.entries) entry += kRoundingsOfFormingQ * call.arithmetic.unit * call.noise();
    }
    if (call.pass == Pass::sample || call.pass == Pass::conventions)
      leave_dependent_columns_open(call, which, q_columns, r);
    q_columns.transposed().store(call.out[0], which);
    r.store(call.out[1], which);
  }
}

// For a square r: (dq + q·copyltu(r drᵀ − dqᵀ q)) r⁻ᵀ, where copyltu mirrors the lower triangle.
Var tall_qr_gradient(Var q, Var r, Var d_q, Var d_r) {
  const Index k = r.size(-1);
  const Var inner = plus(d_r ? matmul(r, d_r, false, true) : Var(), d_q ? -matmul(d_q, q, true) : Var());
  const Var mirrored = triangle(inner, false) + swapped(masked(inner, lower_mask(k, k, -1)));
  return swapped(triangular_solve(r, swapped(plus(d_q, matmul(q, mirrored))), true));
}

// A wide x is [square | rest], and the rest of r is qᵀ·rest.
Vars qr_rule(const Backward& b) {
  const Var q = b.out[0];
  const Index k = q.size(-1);
  const Index n = b.in[0].size(-1);
  const Var r = sliced(b.out[1], -1, 0, k);
  if (n == k) return {tall_qr_gradient(q, r, b.d_out[0], b.d_out[1])};
  const Var d_r = b.d_out[1] ? b.d_out[1] : filled(q, b.out[1].shape(), 0);
  const Var d_rest = sliced(d_r, -1, k, n);
  const Var d_q = plus(b.d_out[0], matmul(sliced(b.in[0], -1, k, n), d_rest, false, true));
  return {
      emit("concat", {tall_qr_gradient(q, r, d_q, sliced(d_r, -1, 0, k)), matmul(q, d_rest)}, {{"axis", Index{-1}}})};
}

const RegisterOp kQr(on_matrices(
    {
        .name = "qr",
        .summary = "x = q r, reduced; each column of q and row of r is free up to sign",
        .example = R"({"inputs": {"x": [5, 3]}})",
        .inputs = {{"x"}},
        .outputs = {"q", "r"},
        .shapes = [](const Signature& s) -> Shapes {
          const Shape& x = ranked(s, 0, "x", 2);
          const Index k = shorter_side(x.end()[-2], x.back());
          return {joined(without_last(x, 1), {k}), joined(without_last(x, 2), {k, x.back()})};
        },
        .draw = draw_rectangular,
        .work = [](const Signature& s, const Shapes& out) { return 6.0 * count_of(s.shape(0)) * out[0].back(); },
        .oracle = oracle_of([](auto& call) { qr_oracle(call); }),
        .marks = true,
        .rule = qr_rule,
        .vectors = {Vectors::columns, Vectors::rows},
        .identities = [](const Signature&, const Tensors& in, const Tensors& out) -> std::vector<Identity> {
          return {reconstruction(stack_product(out[0], out[1]), in[0]), orthogonality("q", out[0], Vectors::columns),
                  triangularity("r", out[1], true)};
        },
    },
    0, any_matrix));

}  // namespace
}  // namespace opvet

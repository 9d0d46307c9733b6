#include "oracle/sum_model.hpp"
#include "support/formulas.hpp"
#include "support/linalg.hpp"
#include "support/matrix.hpp"

namespace opvet {
namespace {

// Solves in place for one column, whose entries' amplitudes start at `first`. Each row's sum has its rounding error.
template <class Real>
void substitute(OracleCall<Real>& call, const Matrix<Real>& a, std::span<Real> x, Index first) {
  const bool upper = call.attrs().flag("upper");
  const Index n = a.rows;
  for (Index step = 0; step < n; ++step) {
    const Index i = upper ? n - 1 - step : step;
    const std::span<const Real> known = x.subspan(upper ? i + 1 : 0, step);
    const std::span<const Real> row = a.row(i).subspan(upper ? i + 1 : 0, step);
    if (call.pass == Pass::exact) {
      SumModel<Real> model(call.arithmetic);
      model.add(x[i]);
      for (Index j = 0; j < step; ++j) model.add(-row[j] * known[j]);
      x[i] = model.sum() / a(i, i);
      const Real flushed = std::fabs(x[i]) < call.arithmetic.tiny ? std::fabs(model.sum()) / 2 : 0;
      call.inner_amplitude[first + i] = std::fabs(x[i]) > call.arithmetic.largest ? kNaN : model.amplitude() + flushed;
    } else {
      const Real error = call.pass == Pass::sample ? call.inner_amplitude[first + i] * call.noise() : 0;
      x[i] = (x[i] - dot(row, known) + error) / a(i, i);
    }
  }
}

template <class Real>
void triangular_solve_oracle(OracleCall<Real>& call) {
  const Index n = call.shapes[0].end()[-2];
  const Index count = call.shapes[0].back();
  const std::vector<Index> matrices = broadcast_matrices(call.shape(0), call.shapes[0]);
  const std::vector<Index> rights = broadcast_matrices(call.shape(1), call.shapes[0]);
  if (call.pass == Pass::exact) call.inner_amplitude.resize(call.out[0].size());
  for (Index which = 0; which < std::ssize(matrices); ++which) {
    const Matrix<Real> a(call.in[0], matrices[which], n, n);
    Matrix<Real> columns = Matrix<Real>(call.in[1], rights[which], n, count).transposed();
    for (Index j = 0; j < count; ++j) substitute(call, a, columns.row(j), (which * count + j) * n);
    columns.transposed().store(call.out[0], which);
    if (call.pass == Pass::sample) drop_if_unstable(call, which, n * count);
  }
}

Vars triangular_solve_rule(const Backward& b) {
  const bool upper = b.attrs.flag("upper");
  const Var d_right = triangular_solve(swapped(b.in[0]), b.d_out[0], !upper);
  Var d_a = -matmul(d_right, b.out[0], false, true);
  const Index n = b.in[0].size(-1);
  const Index columns = b.in[1].size(-1);
  if (columns > n) {
    // It is then cheaper to multiply first, as JAX does, and the product's rounding passes through a⁻ᵀ.
    const Var inverse = triangular_solve(swapped(b.in[0]), identity_like(b.in[0], n), !upper);
    const Var terms = matmul(emit("abs", {inverse}), emit("abs", {matmul(b.d_out[0], b.out[0], false, true)}));
    d_a = jittered(d_a, terms, std::sqrt(static_cast<double>(columns)) / 4);
  }
  return {sum_to(triangle(d_a, upper), b.in[0].shape()), sum_to(d_right, b.in[1].shape())};
}

const RegisterOp kTriangularSolve(on_matrices(
    {
        .name = "triangular_solve",
        .summary = "solves a out = b; only a's triangle is read",
        .example = R"({"inputs": {"a": [4, 4], "b": [4, 3]}})",
        .inputs = {{"a"}, {"b"}},
        .attrs = {flag_attr("upper")},
        .shapes = [](const Signature& s) -> Shapes {
          return {solution_shape(square_shape(s, 0, "a"), ranked(s, 1, "b", 2))};
        },
        .draw = [](Draw& draw) { draw_system(draw, "a", "b"); },
        .oracle = oracle_of([](auto& call) { triangular_solve_oracle(call); }),
        .rule = triangular_solve_rule,
        .identities = [](const Signature& s, const Tensors& in, const Tensors& out) -> std::vector<Identity> {
          return {residual({stack_triangle(in[0], s.attrs.flag("upper"))}, out[0], in[1], s.float_dtype())};
        },
    },
    0, triangular_matrix));

}  // namespace
}  // namespace opvet

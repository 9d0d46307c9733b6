// The further vectors of a full svd or qr. Any orthonormal ones are right, so which a kernel takes is a decision.
#include "support/decisions.hpp"
#include "support/formulas.hpp"
#include "support/linalg.hpp"
#include "support/spectrum.hpp"

namespace opvet {
namespace {

// Vectors are rows. `given`, and after them the orthonormal ones that are nearest to the last rows of `wanted`.
template <class Real>
Matrix<Real> completed(const Matrix<Real>& given, Matrix<Real> wanted) {
  std::ranges::copy(given.entries, wanted.entries.begin());
  Matrix<Real> basis = householder(wanted, wanted.rows);
  std::ranges::copy(given.entries, basis.entries.begin());
  return basis;
}

// The basis that an earlier pass has, or that the kernel shows in full. Else nothing.
template <class Real>
std::optional<Matrix<Real>> chosen_basis(const OracleCall<Real>& call, Index which, Index first) {
  const Index m = call.shapes[0].back();
  if (call.pass != Pass::outcome) {
    if (call.decision->kept.empty()) return std::nullopt;
    return Matrix<Real>(call.decision->kept, which, m, m).transposed();
  }
  Matrix<Real> shown(m, m);
  for (Index i = first; i < m; ++i) {
    for (Index j = 0; j < m; ++j) shown(i, j) = call.decision->shown((which * m + j) * m + i);
  }
  return shown.is_finite() ? std::optional(shown) : std::nullopt;
}

template <class Real>
void complete_basis_oracle(OracleCall<Real>& call) {
  const Index m = call.shapes[0].back();
  const Index k = call.shape(0).back();
  for (Index which = 0; which < matrix_count(call.shape(0)); ++which) {
    const Matrix<Real> given = Matrix<Real>(call.in[0], which, m, k).transposed();
    const std::optional<Matrix<Real>> chosen = chosen_basis(call, which, k);
    Matrix<Real> basis = completed(given, chosen.value_or(Matrix<Real>(m, m)));
    // Where no kernel's vectors are followed, samples turn them by any angle.
    if (call.pass == Pass::exact) {
      const bool is_own = !chosen || chosen->entries == completed(given, Matrix<Real>(m, m)).entries;
      call.inner_amplitude.push_back(is_own ? 1 : 0);
    }
    if (call.pass == Pass::sample && call.inner_amplitude[which] > 0) {
      for (Real& entry : basis.entries) entry = call.noise();
      basis = completed(given, basis);
    }
    for (Index i = k; call.pass == Pass::sample && i < m; ++i) shake_vector(basis.row(i), 0, call);
    basis.transposed().store(call.out[0], which);
  }
}

const RegisterOp kCompleteBasis(Op{
    .name = "prim.complete_basis",
    .summary = "the orthonormal columns of x, and any others that make a square orthogonal matrix, without a gradient",
    .example = R"({"inputs": {"x": [3, 3]}})",
    .inputs = {{.name = "x", .specials = Specials::none}},
    .dtypes = {DType::float32, DType::float64},
    .shapes = [](const Signature& s) -> Shapes {
      const Shape& x = ranked(s, 0, "x", 2);
      if (x.end()[-2] != kUnknown && x.back() > x.end()[-2])
        reject("/inputs/x", fmt::format("takes no more columns than rows, not shape {}", to_text(x)));
      return {joined(without_last(x, 1), {x.end()[-2]})};
    },
    .work = [](const Signature&, const Shapes& out) { return 4.0 * count_of(out[0]) * out[0].back(); },
    .oracle = oracle_of([](auto& call) { complete_basis_oracle(call); }),
    .decides = always,
    .rule = [](const Backward& b) -> Vars { return {sliced(b.d_out[0], -1, 0, b.in[0].size(-1))}; },
});

}  // namespace
}  // namespace opvet

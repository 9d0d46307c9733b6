// The further vectors of a full svd or qr. Any orthonormal ones are right, so which a kernel takes is a decision.
#include "support/decisions.hpp"
#include "support/formulas.hpp"
#include "support/linalg.hpp"
#include "support/spectrum.hpp"

namespace opvet {
namespace {

// Of a given vector, out of the span of all. Eight times that tilt is a right angle.
constexpr double kLargestSquaredTilt = 1.0 / 64;

// Vectors are rows. `given`, and after them the orthonormal ones that are nearest to the last rows of `wanted`.
template <class Real>
Matrix<Real> completed(const Matrix<Real>& given, Matrix<Real> wanted) {
  std::ranges::copy(given.entries, wanted.entries.begin());
  Matrix<Real> basis = householder(wanted, wanted.rows);
  std::ranges::copy(given.entries, basis.entries.begin());
  return basis;
}

template <class Real>
Matrix<Real> random_vectors(Index size, Noise& noise) {
  Matrix<Real> vectors(size, size);
  for (Real& entry : vectors.entries) entry = noise();
  return vectors;
}

// A single further vector is free only in its sign.
template <class Real>
void choose_sign(Decision<Real>& decision, std::span<Real> vector) {
  decision.most_ways = 2;
  if (decision.outcome < 2 ? decision.outcome == 1 : decision.uniform() < 0)
    std::ranges::transform(vector, vector.begin(), std::negate());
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

// Where a given vector may be anything, as for a singular value of 0, so may the further ones.
template <class Real>
void add_errors_of_further_vectors(OracleCall<Real>& call, Index which, Matrix<Real>& basis) {
  const Index k = call.shape(0).back();
  Matrix<Real> change(call.in[0], which, basis.rows, k);
  add_multiple<Real>(change.entries, -1, Matrix<Real>(call.exact_in[0], which, basis.rows, k).entries);
  const Matrix<Real> tilts = product(change.transposed().view(), basis.transposed().view());
  bool is_open = false;
  for (Index i = 0; i < k; ++i)
    is_open |= !(dot(tilts.row(i).subspan(k), tilts.row(i).subspan(k)) < kLargestSquaredTilt);
  for (Index i = k; i < basis.rows; ++i) shake_vector(basis.row(i), is_open ? kNaN : 0, call);
}

template <class Real>
void complete_basis_oracle(OracleCall<Real>& call) {
  const Index m = call.shapes[0].back();
  const Index k = call.shape(0).back();
  for (Index which = 0; which < matrix_count(call.shape(0)); ++which) {
    const Matrix<Real> given = Matrix<Real>(call.in[0], which, m, k).transposed();
    const std::optional<Matrix<Real>> chosen = chosen_basis(call, which, k);
    // No kernel has the oracle's own vectors, which are random. Where those stand, samples turn them by any angle.
    Noise fixed(0);
    const Matrix<Real> own = completed(given, random_vectors<Real>(m, fixed));
    Matrix<Real> basis = chosen ? completed(given, *chosen) : own;
    if (call.pass == Pass::exact)
      call.inner_amplitude.push_back(m > k + 1 && (!chosen || chosen->entries == own.entries));
    if (call.pass == Pass::sample && call.inner_amplitude[which] > 0)
      basis = completed(given, random_vectors<Real>(m, call.noise));
    if (call.pass == Pass::outcome && !chosen && m == k + 1) choose_sign(*call.decision, basis.row(k));
    if (call.pass == Pass::sample) add_errors_of_further_vectors(call, which, basis);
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

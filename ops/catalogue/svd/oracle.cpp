// The decomposition, the errors that a backward-stable kernel may have, and the freedom of its vectors.
#include "catalogue/svd/oracle.hpp"

#include "catalogue/svd/jacobi.hpp"
#include "support/linalg.hpp"
#include "support/spectrum.hpp"

namespace opvet {
namespace {

// Vectors are rows.
template <class Real>
struct SingularTriplets {
  Matrix<Real> left;
  std::vector<Real> values;
  Matrix<Real> right;
};

// `count` vectors on the longer side.
template <class Real>
SingularTriplets<Real> decompose(const Matrix<Real>& x, Index count) {
  const bool is_wide = x.rows <= x.columns;
  Matrix<Real> rows = is_wide ? x : x.transposed();
  const Matrix<Real> turns = orthogonalize_rows(rows);
  std::vector<std::pair<Real, Index>> order;
  for (Index i = 0; i < rows.rows; ++i) order.emplace_back(std::sqrt(dot(rows.row(i), rows.row(i))), i);
  std::ranges::sort(order, std::greater());
  // Householder's method makes up the vectors of negligible values, and those of full_matrices.
  const bool lacks_vectors = count > rows.rows || (count > 0 && order.back().first <= 0x1p-60 * order[0].first);
  std::vector<Real> values;
  Matrix<Real> shorter = turns;
  Matrix<Real> longer = rows;
  for (const auto& [value, source] : order) {
    std::ranges::copy(turns.row(source), shorter.row(std::ssize(values)).begin());
    std::ranges::transform(rows.row(source), longer.row(std::ssize(values)).begin(),
                           std::bind_front(std::multiplies(), lacks_vectors ? 1 : 1 / value));
    values.push_back(value);
  }
  if (lacks_vectors) longer = householder(longer, count);
  return is_wide ? SingularTriplets<Real>{shorter, values, longer} : SingularTriplets<Real>{longer, values, shorter};
}

// The number of values before the cluster that rounding cannot tell from 0.
template <class Real>
Index numerical_rank(std::span<const Real> values, Real noise) {
  const Index count = std::ssize(values);
  if (count == 0 || values.back() > 16 * noise) return count;
  const std::vector<Index> ends = cluster_ends(values, noise);
  return std::ranges::find(ends, count) - ends.begin();
}

// Noise on the matrix looks the same in the basis of its vectors, so its effect is applied there directly.
// Outputs that are only compared leave out the turns that align_singular_subspaces takes back.
template <class Real>
void add_backward_error(SingularTriplets<Real>& svd, Real amplitude, OracleCall<Real>& call) {
  const std::vector<Real>& s = svd.values;
  const Index count = std::ssize(s);
  const std::vector<Index> ends = cluster_ends<Real>(s, amplitude);
  const Index rank = call.is_read_later ? count : numerical_rank<Real>(s, amplitude);
  Turns<Real> left(svd.left, call.arithmetic.unit);
  Turns<Real> right(svd.right, call.arithmetic.unit);
  for (Index i = 0; i < rank; ++i) {
    for (Index j = i + 1; j < count; ++j) {
      const double together =
          call.is_read_later || j >= ends[i] ? turn_by_noise(amplitude, s[i] - s[j], call.noise) : 0;
      const double apart = turn_by_noise(amplitude, s[i] + s[j], call.noise);
      left.add(i, j, together + apart);
      right.add(i, j, together - apart);
    }
  }
  left.finish();
  right.finish();
  // The two vectors of a value that may be 0 have separate signs.
  for (Index i = numerical_rank<Real>(s, amplitude); i < rank; ++i) {
    if (call.noise() < 0) std::ranges::transform(svd.right.row(i), svd.right.row(i).begin(), std::negate());
  }
  for (Matrix<Real>* side : {&svd.left, &svd.right}) {
    for (Index i = 0; i < side->rows; ++i) {
      // On the longer side, a vector also tilts out of the span of the others.
      const bool tilts = side->columns > count && rank > 0;
      const Real value = tilts ? s[std::min(i, rank - 1)] : 0;
      shake_vector(side->row(i), tilts ? (value > amplitude ? static_cast<double>(amplitude / value) : 1) : 0, call);
    }
  }
  for (Real& value : svd.values) value += amplitude * call.noise();
}

template <class Real>
SingularTriplets<Real> exact_triplets(const OracleCall<Real>& call, Index which) {
  const auto matrix = [&](std::size_t output) {
    return Matrix<Real>(call.exact_out[output], which, call.shapes[output].end()[-2], call.shapes[output].back());
  };
  return {matrix(0).transposed(), Matrix<Real>(call.exact_out[1], which, 1, call.shapes[1].back()).entries, matrix(2)};
}

template <class Real>
void run_svd(OracleCall<Real>& call) {
  const Index m = call.shape(0).end()[-2];
  const Index n = call.shape(0).back();
  const Index count = std::max(call.shapes[0].back(), call.shapes[2].end()[-2]);
  for (Index which = 0; which < matrix_count(call.shape(0)); ++which) {
    const Matrix<Real> x(call.in[0], which, m, n);
    if (call.pass == Pass::exact) call.inner_amplitude.push_back(0);
    if (!x.is_finite()) {
      refuse_matrix(call, which, "svd got a matrix that is not finite");
      continue;
    }
    SingularTriplets<Real> svd = call.has_exact_inputs() ? exact_triplets(call, which) : decompose(x, count);
    if (call.pass == Pass::exact && m * n > 0) {
      call.inner_amplitude[which] = spectral_noise(svd.values[0], std::max(m, n), call.arithmetic.unit);
    }
    if (call.pass == Pass::sample) add_backward_error(svd, call.inner_amplitude[which], call);
    svd.left.transposed().store(call.out[0], which);
    std::ranges::copy(svd.values, call.out[1].begin() + which * std::min(m, n));
    svd.right.store(call.out[2], which);
  }
}

}  // namespace

Op::Oracle svd_oracle() {
  return oracle_of([](auto& call) { run_svd(call); });
}

void align_singular_subspaces(const Signature& signature, Tensors& expected, const Tensors& actual) {
  const Shape& shape = signature.shape(0);
  const Index count = expected[1].shape().back();
  for (Index which = 0; which < matrix_count(shape); ++which) {
    const std::span<const double> values = expected[1].entries<double>().subspan(which * count, count);
    const double noise = spectral_noise(count > 0 ? values[0] : 0, std::max(shape.end()[-2], shape.back()),
                                        unit_roundoff(signature.float_dtype()));
    const std::vector<Index> ends = cluster_ends(values, noise);
    const Index rank = numerical_rank(values, noise);
    Matrix<double> left = load_vectors(expected[0], Vectors::columns, which);
    Matrix<double> right = load_vectors(expected[2], Vectors::rows, which);
    const Matrix<double> actual_left = load_vectors(actual[0], Vectors::columns, which);
    for (Index first = 0; first < rank; first = ends[first]) {
      if (ends[first] == first + 1) continue;
      const Matrix<double> turn = nearest_turn(left, actual_left, first, ends[first]);
      apply_turn(turn, left, first);
      apply_turn(turn, right, first);
    }
    complete_like(left, actual_left, rank);
    complete_like(right, load_vectors(actual[2], Vectors::rows, which), rank);
    store_vectors(left, expected[0], Vectors::columns, which);
    store_vectors(right, expected[2], Vectors::rows, which);
  }
}

}  // namespace opvet

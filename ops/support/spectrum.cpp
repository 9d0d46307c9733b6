#include "support/spectrum.hpp"

namespace opvet {

Matrix<double> load_vectors(const Tensor& stack, Vectors along, Index which) {
  const Matrix<double> matrix(stack.entries<double>(), which, stack.shape().end()[-2], stack.shape().back());
  return along == Vectors::rows ? matrix : matrix.transposed();
}

void store_vectors(const Matrix<double>& rows, Tensor& stack, Vectors along, Index which) {
  (along == Vectors::rows ? rows : rows.transposed()).store(stack.entries<double>(), which);
}

Matrix<double> nearest_turn(const Matrix<double>& expected, const Matrix<double>& actual, Index first, Index end) {
  Matrix<double> overlaps(end - first, end - first);
  for (Index i = first; i < end; ++i) {
    for (Index j = first; j < end; ++j) overlaps(i - first, j - first) = dot(actual.row(i), expected.row(j));
  }
  return overlaps.is_finite() ? householder(overlaps, end - first) : Matrix<double>::identity(end - first, end - first);
}

void apply_turn(const Matrix<double>& turn, Matrix<double>& rows, Index first) {
  Matrix<double> turned(turn.rows, rows.columns);
  for (Index i = 0; i < turn.rows; ++i) {
    for (Index j = 0; j < turn.rows; ++j) add_multiple(turned.row(i), turn(i, j), rows.row(first + j));
  }
  std::ranges::copy(turned.entries, rows.entries.begin() + first * rows.columns);
}

void complete_like(Matrix<double>& expected, const Matrix<double>& actual, Index first) {
  if (first == expected.rows || !actual.is_finite()) return;
  const Index kept = first * expected.columns;
  Matrix<double> columns = actual;
  std::copy_n(expected.entries.begin(), kept, columns.entries.begin());
  const Matrix<double> basis = householder(columns, expected.rows);
  std::copy(basis.entries.begin() + kept, basis.entries.end(), expected.entries.begin() + kept);
}

}  // namespace opvet

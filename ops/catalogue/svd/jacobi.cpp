#include "catalogue/svd/jacobi.hpp"

namespace opvet {
namespace {

// Turns pairs of rows until all are orthogonal, and the rows of `turns` with them.
template <class Real>
void sweep_until_orthogonal(Matrix<Real>& rows, Matrix<Real>& turns) {
  constexpr int kMostSweeps = 60;
  constexpr Real kEpsilon = std::numeric_limits<Real>::epsilon();
  const Real threshold = kEpsilon * kEpsilon * rows.columns;
  const Real negligible = std::pow(kEpsilon, 4) * dot(rows.entries, rows.entries);
  std::vector<Real> squares(rows.rows);
  bool has_turned = true;
  for (int sweep = 0; sweep < kMostSweeps && has_turned; ++sweep) {
    has_turned = false;
    for (Index i = 0; i < rows.rows; ++i) squares[i] = dot(rows.row(i), rows.row(i));
    for (Index i = 0; i < rows.rows; ++i) {
      for (Index j = i + 1; j < rows.rows; ++j) {
        if (squares[i] <= negligible || squares[j] <= negligible) continue;
        const Real overlap = dot(rows.row(i), rows.row(j));
        if (overlap * overlap <= threshold * squares[i] * squares[j]) continue;
        const Real tangent = jacobi_tangent(squares[i], squares[j], overlap);
        rotate(rows.row(i), rows.row(j), tangent);
        rotate(turns.row(i), turns.row(j), tangent);
        squares[i] -= tangent * overlap;
        squares[j] += tangent * overlap;
        has_turned = true;
      }
    }
  }
}

Matrix<long double> gram_of(const Matrix<long double>& rows) { return product(rows.view(), rows.view().transposed()); }

// One step of Newton and Schulz, T + (I − T Tᵀ) T / 2, doubles the digits to which T is orthogonal.
Matrix<long double> widened_turns(const Matrix<double>& rough) {
  Matrix<long double> turns = rough.as<long double>();
  Matrix<long double> defect = gram_of(turns);
  for (Index i = 0; i < turns.rows; ++i) defect(i, i) -= 1;
  add_small_change(defect.as<double>(-0.5), turns);
  return turns;
}

// All rotations of a sweep as one change to first order; nothing where the second order would show.
std::optional<Matrix<double>> last_sweep(const Matrix<double>& gram) {
  Matrix<double> change(gram.rows, gram.rows);
  for (Index i = 0; i < gram.rows; ++i) {
    for (Index j = i + 1; j < gram.rows; ++j) {
      const double tangent = gram(i, j) / (gram(j, j) - gram(i, i));
      const auto [lesser, greater] = std::minmax({gram(i, i), gram(j, j)});
      if (!(tangent * tangent * greater < 0x1p-68 * lesser)) return std::nullopt;
      change(i, j) = -tangent;
      change(j, i) = tangent;
    }
  }
  return change;
}

}  // namespace

Matrix<double> orthogonalize_rows(Matrix<double>& rows) {
  Matrix<double> turns = Matrix<double>::identity(rows.rows, rows.rows);
  sweep_until_orthogonal(rows, turns);
  return turns;
}

// Doubles do nearly all of the turning, since they are many times as fast.
Matrix<long double> orthogonalize_rows(Matrix<long double>& rows) {
  const long double norm = std::sqrt(dot(rows.entries, rows.entries));
  const long double unit = std::ldexp(1.0L, norm > 0 ? std::ilogb(norm) : 0);
  Matrix<double> rough = rows.as<double>(1 / unit);
  Matrix<long double> turns = widened_turns(orthogonalize_rows(rough));
  rows = product(turns.view(), rows.as<long double>(1 / unit).view());
  if (const std::optional<Matrix<double>> change = last_sweep(gram_of(rows).as<double>())) {
    add_small_change(*change, rows);
    add_small_change(*change, turns);
  } else {
    sweep_until_orthogonal(rows, turns);
  }
  for (long double& entry : rows.entries) entry *= unit;
  return turns;
}

}  // namespace opvet

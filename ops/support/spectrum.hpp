#pragma once

#include <numbers>

#include "support/matrix.hpp"

// What svd and eigh share: their backward error, and the freedom of vectors whose values rounding cannot tell apart.
namespace opvet {

// A decomposition applies many rotations to each entry, however small the matrix. LAPACK's stay within this many
// roundings, of the largest value for a value and of the vector's length for a vector.
inline constexpr double kRoundingsOfDecomposition = 16;
// Two values cannot be told apart within twice the 8σ that each may be off. It is fixed, since subspaces are aligned
// without a rounding model.
inline constexpr double kClusterWidth = 16;
// The tangent of 76°: from there on, a larger turn makes no vector less certain.
inline constexpr double kLargestTurn = 4;

// A kernel decomposes its matrix plus noise of this amplitude on each entry. `size` is the longer side.
template <class Real>
Real spectral_noise(Real largest_value, Index size, double unit) {
  return (kRoundingsOfDecomposition + std::sqrt(static_cast<double>(size))) * unit * largest_value;
}

// The end of each value's cluster: a run of sorted values whose gaps are within twice their allowed error.
template <class Real>
std::vector<Index> cluster_ends(std::span<const Real> values, Real noise) {
  std::vector<Index> ends(values.size());
  for (Index i = std::ssize(values); i-- > 0;) {
    const bool joins_next = i + 1 < std::ssize(values) && std::fabs(values[i + 1] - values[i]) <= kClusterWidth * noise;
    ends[i] = joins_next ? ends[i + 1] : i + 1;
  }
  return ends;
}

// To first order, noise turns two vectors by noise / gap. A gap of 0 allows any angle. Each must be as likely,
// since turns near a right angle only exchange vectors, and leave the middle one of three in its place.
template <class Real>
double turn_by_noise(Real amplitude, Real gap, Noise& noise) {
  const double xi = noise();
  if (std::fabs(gap) > amplitude / kLargestTurn) return xi * static_cast<double>(amplitude / gap);
  return std::tan(std::numbers::pi / 2 * (xi - std::copysign(0.5, xi)));
}

// Turns pairs of rows. Angles whose squares are below a rounding commute, so `finish` applies them in one product.
template <class Real>
class Turns {
 public:
  Turns(Matrix<Real>& rows, double unit) : rows_(&rows), unit_(unit), small_(rows.rows, rows.rows) {}

  void add(Index i, Index j, double tangent) {
    if (!(tangent * tangent < unit_)) return rotate<Real>(rows_->row(i), rows_->row(j), tangent);
    small_(i, j) = -tangent;
    small_(j, i) = tangent;
  }
  void finish() { add_small_change(small_, *rows_); }

 private:
  Matrix<Real>* rows_;
  double unit_;
  Matrix<double> small_;
};

// The entries of each vector may be off by some roundings of its length, and by `beyond` more.
template <class Real>
void shake_vector(std::span<Real> vector, double beyond, OracleCall<Real>& call) {
  for (Real& entry : vector) entry += (kRoundingsOfDecomposition * call.arithmetic.unit + beyond) * call.noise();
}

// The vectors of one matrix of a float64 stack, as rows, and back.
Matrix<double> load_vectors(const Tensor& stack, Vectors along, Index which);
void store_vectors(const Matrix<double>& rows, Tensor& stack, Vectors along, Index which);

// The orthogonal matrix that turns rows first..end of `expected` nearest to those of `actual`.
Matrix<double> nearest_turn(const Matrix<double>& expected, const Matrix<double>& actual, Index first, Index end);
void apply_turn(const Matrix<double>& turn, Matrix<double>& rows, Index first);

// Rows from `first` on may be any orthonormal ones that are orthogonal to those before: takes the nearest to `actual`.
void complete_like(Matrix<double>& expected, const Matrix<double>& actual, Index first);

}  // namespace opvet

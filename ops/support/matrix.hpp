#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "support/product.hpp"

// Small dense matrices for the oracles of linear algebra.
namespace opvet {

// The backward error of an elimination of order n, in roundings of its terms: a product and a division for any entry,
// and √n for its sum.
inline double elimination_roundings(Index n) { return 2 + std::sqrt(static_cast<double>(n)); }

template <class Real>
struct Matrix {
  Matrix(Index rows, Index columns) : rows(rows), columns(columns), entries(rows * columns) {}
  // Matrix `which` of a packed stack.
  Matrix(std::span<const Real> stack, Index which, Index rows, Index columns)
      : rows(rows),
        columns(columns),
        entries(stack.begin() + which * rows * columns, stack.begin() + (which + 1) * rows * columns) {}

  static Matrix identity(Index rows, Index columns) {
    Matrix matrix(rows, columns);
    for (Index i = 0; i < std::min(rows, columns); ++i) matrix(i, i) = 1;
    return matrix;
  }

  Real& operator()(Index i, Index j) { return entries[i * columns + j]; }
  Real operator()(Index i, Index j) const { return entries[i * columns + j]; }
  std::span<Real> row(Index i) { return std::span(entries).subspan(i * columns, columns); }
  std::span<const Real> row(Index i) const { return std::span(entries).subspan(i * columns, columns); }

  MatrixView<Real> view() const { return {entries.data(), rows, columns, columns}; }

  template <class Other>
  Matrix<Other> as(Real factor = 1) const {
    Matrix<Other> result(rows, columns);
    for (std::size_t i = 0; i < entries.size(); ++i) result.entries[i] = static_cast<Other>(factor * entries[i]);
    return result;
  }

  Matrix transposed() const {
    Matrix result(columns, rows);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) result(j, i) = (*this)(i, j);
    }
    return result;
  }

  void store(std::span<Real> stack, Index which) const {
    std::ranges::copy(entries, stack.begin() + which * rows * columns);
  }
  bool is_finite() const {
    return std::ranges::all_of(entries, [](Real entry) { return std::isfinite(entry); });
  }
  // Adds amplitudes·ξ, for amplitudes that are a stack of matrices like this one.
  void shake(std::span<const Real> amplitudes, Index which, Noise& noise) {
    for (std::size_t i = 0; i < entries.size(); ++i) entries[i] += amplitudes[which * entries.size() + i] * noise();
  }

  Index rows;
  Index columns;
  std::vector<Real> entries;
};

template <class Real>
Matrix<Real> product(MatrixView<Real> x, MatrixView<Real> y) {
  Matrix<Real> result(x.rows, y.columns);
  multiply(x, y, result.entries.data());
  return result;
}

// rows += change · rows, for a change so small that doubles compute it well enough.
template <class Real>
void add_small_change(const Matrix<double>& change, Matrix<Real>& rows) {
  const Matrix<double> step = product(change.view(), rows.template as<double>().view());
  for (std::size_t i = 0; i < step.entries.size(); ++i) rows.entries[i] += step.entries[i];
}

// The loops of dot and rotate for doubles, in vector code.
double dot_by_lanes(const double* a, const double* b, std::size_t count);
void rotate_by_lanes(double* a, double* b, std::size_t count, double cosine, double sine);

template <class Row, class Other>
auto dot(const Row& a, const Other& b) {
  if constexpr (std::is_same_v<typename Row::value_type, double>) {
    return dot_by_lanes(a.data(), b.data(), a.size());
  } else {
    return std::inner_product(a.begin(), a.end(), b.begin(), typename Row::value_type{0});
  }
}

// target += factor · source
template <class Real, class Row>
void add_multiple(std::span<Real> target, Real factor, const Row& source) {
  for (std::size_t i = 0; i < target.size(); ++i) target[i] += factor * source[i];
}

template <class Real>
[[gnu::always_inline]] inline void rotate_pair(Real& a, Real& b, Real cosine, Real sine) {
  const Real first = a;
  const Real second = b;
  a = cosine * first - sine * second;
  b = sine * first + cosine * second;
}

// Turns two rows by the angle with this tangent: a towards −b, and b towards a.
template <class Real>
void rotate(std::span<Real> a, std::span<Real> b, Real tangent) {
  const Real cosine = 1 / std::sqrt(1 + tangent * tangent);
  const Real sine = cosine * tangent;
  if constexpr (std::is_same_v<Real, double>) {
    rotate_by_lanes(a.data(), b.data(), a.size(), cosine, sine);
  } else {
    for (std::size_t i = 0; i < a.size(); ++i) rotate_pair(a[i], b[i], cosine, sine);
  }
}

// The tangent of Jacobi's rotation, which makes [[a, c], [c, b]] diagonal.
template <class Real>
Real jacobi_tangent(Real a, Real b, Real c) {
  const Real zeta = (b - a) / (2 * c);
  const Real root = std::fabs(zeta) > 0x1p40 ? std::fabs(zeta) : std::sqrt(1 + zeta * zeta);
  return std::copysign(Real(1), zeta) / (std::fabs(zeta) + root);
}

// Householder's QR of the matrix whose columns are the rows of `columns`. Leaves Rᵀ there, with a diagonal from 0 up,
// and gives the first `count` columns of Q as rows.
template <class Real>
Matrix<Real> householder(Matrix<Real>& columns, Index count) {
  const Index steps = std::min(columns.rows, columns.columns);
  Matrix<Real> q = Matrix<Real>::identity(count, columns.columns);
  Matrix<Real> mirrors(steps, columns.columns);
  const auto reflect = [&](Index step, std::span<Real> vector) {
    const std::span<const Real> mirror = mirrors.row(step).subspan(step);
    add_multiple(vector.subspan(step), -2 * dot(mirror, vector.subspan(step)), mirror);
  };
  for (Index step = 0; step < steps; ++step) {
    const std::span<Real> tail = columns.row(step).subspan(step);
    const std::span<Real> mirror = mirrors.row(step).subspan(step);
    const Real norm = std::sqrt(dot(tail, tail));
    if (norm == 0) continue;
    std::ranges::copy(tail, mirror.begin());
    mirror[0] += std::copysign(norm, tail[0]);
    const Real length = std::sqrt(dot(mirror, mirror));
    for (Real& entry : mirror) entry /= length;
    for (Index later = step; later < columns.rows; ++later) reflect(step, columns.row(later));
    std::fill(tail.begin() + 1, tail.end(), 0);
    if (tail[0] > 0) continue;
    for (Index later = step; later < columns.rows; ++later) columns(later, step) *= -1;
    if (step < count) q(step, step) = -1;
  }
  for (Index step = steps; step-- > 0;) {
    for (Index i = step; i < count; ++i) reflect(step, q.row(i));
  }
  return q;
}

// Once errors are an eighth of a solution's size, they feed on themselves, and no linear estimate bounds them.
template <class Real>
void drop_if_unstable(OracleCall<Real>& call, Index which, Index entries) {
  const std::span<Real> sample = call.out[0].subspan(which * entries, entries);
  const std::span<const Real> exact = call.exact_out[0].subspan(which * entries, entries);
  Real error = 0;
  Real size = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (!std::isfinite(exact[i]) || !std::isfinite(sample[i])) continue;
    error = std::max(error, std::fabs(sample[i] - exact[i]));
    size = std::max(size, std::fabs(exact[i]));
  }
  if (size > 0 && 8 * error > size) std::ranges::fill(sample, kNaN);
}

}  // namespace opvet

#pragma once

#include "support/linalg.hpp"
#include "support/matrix.hpp"

namespace opvet {

// Gaussian elimination with partial pivoting, of one matrix of an oracle's first input. A sample shakes the matrix
// first, by the backward error of the exact pass.
template <class Real>
class Elimination {
 public:
  Elimination(OracleCall<Real>& call, Index which)
      : size_(call.shape(0).back()), factors_(call.in[0], which, size_, size_), order_(size_) {
    if (call.pass == Pass::sample) factors_.shake(call.inner_amplitude, which, call.noise);
    const Matrix<Real> original = factors_;
    eliminate();
    if (call.pass == Pass::exact) keep_backward_error(call, which, original);
  }

  Real pivot(Index i) const { return factors_(i, i); }
  bool is_odd() const { return is_odd_; }

  Matrix<Real> solve(const Matrix<Real>& right) const {
    Matrix<Real> x(size_, right.columns);
    for (Index i = 0; i < size_; ++i) {
      std::ranges::copy(right.row(order_[i]), x.row(i).begin());
      for (Index j = 0; j < i; ++j) add_multiple(x.row(i), -factors_(i, j), x.row(j));
    }
    for (Index i = size_; i-- > 0;) {
      for (Index j = i + 1; j < size_; ++j) add_multiple(x.row(i), -factors_(i, j), x.row(j));
      for (Real& entry : x.row(i)) entry /= pivot(i);
    }
    return x;
  }

 private:
  explicit Elimination(Matrix<Real> matrix) : size_(matrix.rows), factors_(std::move(matrix)), order_(size_) {
    eliminate();
  }

  void eliminate() {
    std::iota(order_.begin(), order_.end(), 0);
    for (Index step = 0; step < size_; ++step) {
      Index best = step;
      for (Index i = step; i < size_; ++i)
        best = std::fabs(factors_(i, step)) > std::fabs(factors_(best, step)) ? i : best;
      if (best != step) {
        std::ranges::swap_ranges(factors_.row(step), factors_.row(best));
        std::swap(order_[step], order_[best]);
        is_odd_ = !is_odd_;
      }
      for (Index i = step + 1; i < size_ && pivot(step) != 0; ++i) {
        factors_(i, step) /= pivot(step);
        add_multiple(factors_.row(i).subspan(step + 1), -factors_(i, step), factors_.row(step).subspan(step + 1));
      }
    }
  }

  // ‖l_i ∘ u_j‖₂, in the original order of the rows.
  Matrix<Real> term_sizes() const {
    Matrix<Real> sizes(size_, size_);
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < size_; ++j) {
        Real squares = 0;
        for (Index k = 0; k <= std::min(i, j); ++k) {
          const Real term = (k == i ? 1 : factors_(i, k)) * factors_(k, j);
          squares += term * term;
        }
        sizes(order_[i], j) = std::sqrt(squares);
      }
    }
    return sizes;
  }

  // (2 + √n) c times the terms of the matrix or of its transpose, which is what LAPACK sees of a row-major one.
  // Other pivots fill other places, so no entry gets less than its row's and column's scale.
  void keep_backward_error(OracleCall<Real>& call, Index which, const Matrix<Real>& original) const {
    std::vector<Real> row_scale(size_);
    std::vector<Real> column_scale(size_);
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < size_; ++j) {
        row_scale[i] = std::max(row_scale[i], std::fabs(original(i, j)));
        column_scale[j] = std::max(column_scale[j], std::fabs(original(i, j)));
      }
    }
    call.inner_amplitude.resize(call.in[0].size());
    const Real unit = elimination_roundings(size_) * call.arithmetic.unit;
    const Matrix<Real> by_rows = term_sizes();
    const Matrix<Real> by_columns = Elimination(original.transposed()).term_sizes();
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < size_; ++j) {
        const Real scale = std::max({by_rows(i, j), by_columns(j, i), std::min(row_scale[i], column_scale[j])});
        call.inner_amplitude[(which * size_ + i) * size_ + j] = unit * scale;
      }
    }
  }

  Index size_;
  Matrix<Real> factors_;
  std::vector<Index> order_;
  bool is_odd_ = false;
};

}  // namespace opvet

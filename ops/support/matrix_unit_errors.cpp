#include "support/matrix_unit_errors.hpp"

#include <cmath>
#include <numbers>

#include "base/vectorize.hpp"

namespace opvet {
namespace {

constexpr Index kColumnsAtOnce = 32;
// Flushed terms are known exactly, so their sum needs only the margin by which σ may fall short.
constexpr double kMarginOfFlushedSum = 1.5;

// Of the terms of some neighbouring entries.
struct TermSums {
  using Lanes = std::array<double, kColumnsAtOnce>;
  Lanes sum, magnitudes, squares;
  Lanes sizes_of_prefixes;
  Lanes signs, most_signs;  // the running sum of the signs, and its largest size
  Lanes flushed, flushed_squares;
};

// `columns` is packed as [terms, kColumnsAtOnce].
OPVET_VECTORIZED TermSums sums_of_terms(std::span<const double> row, const double* columns, double flushed_below) {
  TermSums sums{};
  for (const double left : row) {
    for (Index j = 0; j < kColumnsAtOnce; ++j) {
      const double term = left * columns[j];
      sums.sum[j] += term;
      sums.magnitudes[j] += std::fabs(term);
      sums.squares[j] += term * term;
      sums.sizes_of_prefixes[j] += std::fabs(sums.sum[j]);
      sums.signs[j] += (term > 0 ? 1.0 : 0.0) - (term < 0 ? 1.0 : 0.0);
      const double excess = std::fabs(sums.signs[j]);
      sums.most_signs[j] = excess > sums.most_signs[j] ? excess : sums.most_signs[j];
      const double lost = (std::fabs(left) < flushed_below) | (std::fabs(columns[j]) < flushed_below) ? term : 0;
      sums.flushed[j] += lost;
      sums.flushed_squares[j] += lost * lost;
    }
    columns += kColumnsAtOnce;
  }
  return sums;
}

// Of one entry, as parts of the allowed error.
struct UnitErrors {
  double random = 0;
  double one_sided = 0;  // with the sign of the sum
};

// No term loses more than itself. `size` is that of the running sum.
UnitErrors errors_of_cuts(const MatrixUnit& unit, const TermSums& sums, Index j, Index terms, double size,
                          double sign) {
  const double random = size * unit.random_cuts(terms);
  const double one_sided = size * unit.one_sided_cuts(terms, sums.most_signs[j]);
  const double share = std::min(1.0, sums.magnitudes[j] / (random + one_sided));
  return {share * random, std::copysign(share * one_sided + size * unit.cuts_of_sums(terms), sign)};
}

UnitErrors errors_of_product(const MatrixUnit& unit, const TermSums& sums, Index j, Index terms, double deviations) {
  const double size = std::max(sums.sizes_of_prefixes[j] / static_cast<double>(terms), std::sqrt(sums.squares[j]));
  UnitErrors errors = errors_of_cuts(unit, sums, j, terms, size, sums.sum[j]);
  // A kernel may scale an operand first, and then flushes only some of these terms.
  errors.random += deviations * std::sqrt(sums.flushed_squares[j]) / 2;
  errors.one_sided += kMarginOfFlushedSum * sums.flushed[j];
  return errors;
}

}  // namespace

template <class Real>
void add_matrix_unit_errors(MatrixView<Real> x, MatrixView<Real> y, const Real* starts, const Arithmetic& arithmetic,
                            Real* amplitudes, Real* biases) {
  const MatrixUnit& unit = arithmetic.matrix_unit.value();
  const Index terms = x.columns;
  std::vector<double> row(terms);
  for (Index first = 0; first < y.columns && terms > 0; first += kColumnsAtOnce) {
    const Index width = std::min(kColumnsAtOnce, y.columns - first);
    std::vector<double> columns(terms * kColumnsAtOnce);
    for (Index l = 0; l < terms; ++l) {
      for (Index j = 0; j < width; ++j) columns[l * kColumnsAtOnce + j] = static_cast<double>(y(l, first + j));
    }
    for (Index i = 0; i < x.rows; ++i) {
      for (Index l = 0; l < terms; ++l) row[l] = static_cast<double>(x(i, l));
      const TermSums sums = sums_of_terms(row, columns.data(), unit.flushed_below);
      for (Index j = 0, at = i * y.columns + first; j < width; ++j, ++at) {
        const auto start = static_cast<double>(starts != nullptr ? starts[at] : 0);
        const UnitErrors errors = starts != nullptr ? errors_of_cuts(unit, sums, j, terms, std::fabs(start), start)
                                                    : errors_of_product(unit, sums, j, terms, arithmetic.deviations);
        if (!std::isfinite(errors.random + errors.one_sided)) continue;
        // The one-sided part differs from entry to entry, so half of its square is noise, which no later step cancels.
        const double shared = errors.one_sided / std::numbers::sqrt2 / arithmetic.deviations;
        amplitudes[at] += errors.random / arithmetic.deviations + std::fabs(shared);
        biases[at] += shared;
      }
    }
  }
}

template void add_matrix_unit_errors(MatrixView<double>, MatrixView<double>, const double*, const Arithmetic&, double*,
                                     double*);
template void add_matrix_unit_errors(MatrixView<long double>, MatrixView<long double>, const long double*,
                                     const Arithmetic&, long double*, long double*);

}  // namespace opvet

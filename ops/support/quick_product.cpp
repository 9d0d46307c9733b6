#include "support/quick_product.hpp"

#include <cstring>

#include "base/vectorize.hpp"
#include "oracle/sum_model.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

using FourDoubles = double __attribute__((vector_size(32)));

// The sums of a block fill twelve of AVX2's sixteen registers.
constexpr Index kBlockRows = 6;
constexpr Index kBlockColumns = 8;
// So many terms of one block's columns stay in the first cache, and those of so many rows in the second.
constexpr Index kTermsAtOnce = 256;
constexpr Index kRowsAtOnce = 16 * kBlockRows;

// The squares of a quarter of the terms give about half of ‖t‖₂. That still covers a long sum's real errors, but not
// those of a short one.
constexpr Index kLongestStepOfSquares = 4;
constexpr Index kLeastSquares = 256;

// Every `step`th term, from `first` on.
struct TermRange {
  Index first;
  Index count;
  Index step;
  bool is_squared;
};

// Each group of kWidth rows as [terms, kWidth], with zeros past the last row.
template <Index kWidth>
void pack_rows(MatrixView<double> matrix, TermRange terms, std::vector<double>& packed) {
  packed.resize((matrix.rows + kWidth - 1) / kWidth * kWidth * terms.count);
  double* next = packed.data();
  for (Index row = 0; row < matrix.rows; row += kWidth) {
    const Index width = std::min(kWidth, matrix.rows - row);
    if (width < kWidth) std::fill_n(next, kWidth * terms.count, 0);
    for (Index term = 0; term < terms.count; ++term, next += kWidth) {
      const Index column = terms.first + term * terms.step;
      if (width < kWidth) {
        for (Index i = 0; i < width; ++i) next[i] = matrix(row + i, column);
        continue;
      }
#pragma GCC unroll 8
      for (Index i = 0; i < kWidth; ++i) next[i] = matrix(row + i, column);
    }
  }
  if (!terms.is_squared) return;
  for (double& entry : packed) entry *= entry;
}

OPVET_VECTORIZED_WITH_FMA void add_block(const double* x, const double* y, Index terms, double* out, Index out_stride,
                                         Index rows, Index columns) {
  FourDoubles sums[kBlockRows][2] = {};  // NOLINT(*-avoid-c-arrays): std::array drops the vector attribute
  for (Index term = 0; term < terms; ++term, x += kBlockRows, y += kBlockColumns) {
    FourDoubles low;
    FourDoubles high;
    __builtin_memcpy(&low, y, sizeof low);
    __builtin_memcpy(&high, y + kBlockColumns / 2, sizeof high);
#pragma GCC unroll 6
    for (Index row = 0; row < kBlockRows; ++row) {
      sums[row][0] += x[row] * low;
      sums[row][1] += x[row] * high;
    }
  }
#pragma GCC unroll 6
  for (Index row = 0; row < kBlockRows; ++row) {
    if (row == rows) break;
#pragma GCC unroll 8
    for (Index column = 0; column < kBlockColumns; ++column) {
      if (column < columns) out[row * out_stride + column] += sums[row][column / 4][column % 4];
    }
  }
}

void add_product(MatrixView<double> x, MatrixView<double> y, double* out, Index step, bool of_squares) {
  std::vector<double> rows;
  std::vector<double> columns;
  for (Index first = 0; first < x.columns; first += kTermsAtOnce * step) {
    const TermRange terms{first, std::min(kTermsAtOnce, (x.columns - first + step - 1) / step), step, of_squares};
    pack_rows<kBlockRows>(x, terms, rows);
    pack_rows<kBlockColumns>(y.transposed(), terms, columns);
    for (Index top = 0; top < x.rows; top += kRowsAtOnce) {
      for (Index column = 0; column < y.columns; column += kBlockColumns) {
        for (Index row = top; row < std::min(top + kRowsAtOnce, x.rows); row += kBlockRows) {
          add_block(&rows[row * terms.count], &columns[column * terms.count], terms.count,
                    out + row * y.columns + column, y.columns, x.rows - row, y.columns - column);
        }
      }
    }
  }
}

}  // namespace

void multiply_quickly(MatrixView<double> x, MatrixView<double> y, double* out, const Arithmetic& arithmetic,
                      double* amplitudes) {
  add_product(x, y, out, 1, false);
  if (amplitudes == nullptr) return;
  add_product(x, y, amplitudes, std::clamp<Index>(x.columns / kLeastSquares, 1, kLongestStepOfSquares), true);
  const double of_terms = least_roundings_of_terms(arithmetic, x.columns);
  for (Index i = 0; i < x.rows * y.columns; ++i)
    amplitudes[i] =
        finite_amplitude(out[i], arithmetic.unit * (std::fabs(out[i]) + of_terms * std::sqrt(amplitudes[i])));
}

}  // namespace opvet

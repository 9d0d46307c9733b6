#pragma once

#include "oracle/oracle_call.hpp"

// The oracle's matrix product. It shares nothing with the BLAS that `cpu` calls.
namespace opvet {

template <class Real>
struct MatrixView {
  Real operator()(Index i, Index j) const { return entries[i * row_stride + j * column_stride]; }
  MatrixView transposed() const { return {entries, columns, rows, column_stride, row_stride}; }

  const Real* entries;
  Index rows;
  Index columns;
  Index row_stride;
  Index column_stride = 1;
};

// out = x y, packed. With `arithmetic`, each entry of `amplitudes` gets the rounding error of its sum (see SumModel).
void multiply(MatrixView<double> x, MatrixView<double> y, double* out, const Arithmetic* arithmetic = nullptr,
              double* amplitudes = nullptr);
void multiply(MatrixView<long double> x, MatrixView<long double> y, long double* out,
              const Arithmetic* arithmetic = nullptr, long double* amplitudes = nullptr);

}  // namespace opvet

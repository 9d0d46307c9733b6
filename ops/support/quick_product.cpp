#include "support/quick_product.hpp"

#include "base/vector_code.hpp"
#include "oracle/sum_model.hpp"
#include "support/blocked_product.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

// The squares of a quarter of the terms give about half of ‖t‖₂. That still covers a long sum's real errors, but not
// those of a short one.
constexpr Index kLongestStepOfSquares = 4;
constexpr Index kLeastSquares = 256;

// Of every `step`th column.
MatrixView<double> squares_of(MatrixView<double> matrix, Index step, std::vector<double>& squares) {
  const Index columns = (matrix.columns + step - 1) / step;
  squares.resize(matrix.rows * columns);
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < columns; ++j) squares[i * columns + j] = matrix(i, j * step) * matrix(i, j * step);
  }
  return {squares.data(), matrix.rows, columns, columns};
}

void add_errors_of_terms(MatrixView<double> x, MatrixView<double> y, const Arithmetic& arithmetic, double* amplitudes) {
  const Index step = std::clamp<Index>(x.columns / kLeastSquares, 1, kLongestStepOfSquares);
  std::array<std::vector<double>, 2> operands;
  std::vector<double> squares(x.rows * y.columns);
  add_blocked_product(squares_of(x, step, operands[0]), squares_of(y.transposed(), step, operands[1]).transposed(),
                      squares.data(), nullptr);
  const double of_terms = arithmetic.unit * least_roundings_of_terms(arithmetic, x.columns);
  for (std::size_t i = 0; i < squares.size(); ++i)
    amplitudes[i] += amplitudes[i] > 0 ? finite_amplitude(squares[i], of_terms * std::sqrt(squares[i])) : 0;
}

}  // namespace

void multiply_quickly(MatrixView<double> x, MatrixView<double> y, double* out, const Arithmetic& arithmetic,
                      double* amplitudes) {
  add_blocked_product(x, y, out, amplitudes);
  if (amplitudes == nullptr) return;
  in_vector_code([=, unit = arithmetic.unit, of_peak = least_roundings_of_peak(arithmetic, x.columns)] {
    for (Index i = 0; i < x.rows * y.columns; ++i)
      amplitudes[i] = finite_amplitude(out[i], unit * (std::fabs(out[i]) + of_peak * amplitudes[i]));
  });
  // The partial sums alone cover a right kernel's errors, unless a matrix unit cuts its terms.
  if (arithmetic.matrix_unit) add_errors_of_terms(x, y, arithmetic, amplitudes);
}

}  // namespace opvet

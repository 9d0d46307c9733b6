#include "tensor/conditioned.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/portable_math.hpp"
#include "base/vectorize.hpp"

namespace opvet {
namespace {

struct DenseMatrix {
  DenseMatrix(Index rows, Index columns) : rows(rows), columns(columns), entries(rows * columns) {}
  double* row(Index i) { return entries.data() + i * columns; }

  Index rows;
  Index columns;
  std::vector<double> entries;
};

DenseMatrix transposed(const DenseMatrix& a) {
  DenseMatrix result(a.columns, a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.columns; ++j) result.row(j)[i] = a.entries[i * a.columns + j];
  }
  return result;
}

OPVET_VECTORIZED void rotate_pair(double* x, double* y, Index count, double cosine, double sine) {
  for (Index i = 0; i < count; ++i) {
    const double turned = cosine * x[i] + sine * y[i];
    y[i] = cosine * y[i] - sine * x[i];
    x[i] = turned;
  }
}

OPVET_VECTORIZED void add_multiple(double* sum, const double* x, Index count, double factor) {
  for (Index i = 0; i < count; ++i) sum[i] += factor * x[i];
}

// a ← Q a for a random orthogonal Q. Rounds of rotations between random pairs of rows mix them all in n² log n work.
void mix_rows(DenseMatrix& a, Random random) {
  std::vector<Index> order(a.rows);
  std::iota(order.begin(), order.end(), 0);
  const auto rounds = 2 * static_cast<int>(std::bit_width(order.size())) + 4;
  for (int round = 0; round < rounds; ++round) {
    for (Index i = a.rows - 1; i > 0; --i) std::swap(order[i], order[random.integer(0, i)]);
    for (Index i = 0; i + 1 < a.rows; i += 2) {
      const double t = 0.4 * random.away_from_zero();  // tan(θ/2), for 23° ≤ |θ| ≤ 62°
      rotate_pair(a.row(order[i]), a.row(order[i + 1]), a.columns, (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t));
    }
  }
}

// Reflects rows k and below so that column k is zero under the diagonal and positive on it.
void reflect_column(DenseMatrix& a, Index k) {
  std::vector<double> v(a.rows - k);
  for (Index i = k; i < a.rows; ++i) v[i - k] = std::exchange(a.row(i)[k], 0);
  const double norm = std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0));
  if (norm == 0) return;
  const double sign = v[0] < 0 ? -1 : 1;
  v[0] += sign * norm;
  // a ← a − v (vᵀa) / h, where h = vᵀv / 2. Row k then has −sign·norm on the diagonal.
  const double h = norm * sign * v[0];
  const Index width = a.columns - k - 1;
  std::vector<double> product(width);
  for (Index i = k; i < a.rows; ++i) add_multiple(product.data(), a.row(i) + k + 1, width, v[i - k]);
  for (Index i = k; i < a.rows; ++i) add_multiple(a.row(i) + k + 1, product.data(), width, -v[i - k] / h);
  for (Index j = k + 1; j < a.columns; ++j) a.row(k)[j] *= -sign;
  a.row(k)[k] = norm;
}

// U S Vᵀ, where U = V if the structure is symmetric.
DenseMatrix with_spectrum(Index rows, Index columns, Structure structure, double condition, Random random) {
  DenseMatrix a(columns, rows);
  const Index count = std::min(rows, columns);
  const double step = -portable_log(condition) / static_cast<double>(std::max<Index>(count - 1, 1));
  for (Index i = 0; i < count; ++i) {
    const bool negative = structure != Structure::spd && random.bits() % 2 == 1;
    a.row(i)[i] = (negative ? -1 : 1) * portable_exp(static_cast<double>(i) * step);
  }
  const bool symmetric = structure == Structure::symmetric || structure == Structure::spd;
  mix_rows(a, random.fork("right"));
  a = transposed(a);
  mix_rows(a, random.fork(symmetric ? "right" : "left"));
  return a;
}

// The R of a QR factorisation has the singular values of the whole.
DenseMatrix upper_with_spectrum(Index rows, Index columns, double condition, Random random) {
  DenseMatrix a = with_spectrum(rows, columns, Structure::general, condition, random);
  for (Index k = 0; k < std::min(rows, columns); ++k) reflect_column(a, k);
  return a;
}

}  // namespace

void draw_conditioned(std::span<double> matrix, Index rows, Index columns, Structure structure, double condition,
                      Random random) {
  const DenseMatrix a = structure == Structure::upper ? upper_with_spectrum(rows, columns, condition, random)
                        : structure == Structure::lower
                            ? transposed(upper_with_spectrum(columns, rows, condition, random))
                            : with_spectrum(rows, columns, structure, condition, random);
  std::ranges::copy(a.entries, matrix.begin());
}

}  // namespace opvet

#include "explore/values/matrix_values.hpp"

#include <algorithm>
#include <cmath>

namespace opvet::explorer {
namespace {

struct MatrixSlice {
  std::span<double> entries;
  Index rows;
  Index columns;

  double& at(Index i, Index j) const { return entries[i * columns + j]; }
};

// Doubling is exact, so elimination meets an exact zero, and the rank is one short.
void make_singular(const MatrixSlice& a, Structure structure) {
  const Index last = std::min(a.rows, a.columns) - 1;
  if (last == 0 || structure == Structure::lower || structure == Structure::upper) {
    for (Index j = 0; j < a.columns; ++j) a.at(0, j) = 0;
    for (Index i = 0; i < a.rows; ++i) a.at(i, 0) = 0;
    return;
  }
  for (double& entry : a.entries) entry = std::copysign(std::ceil(2 * std::fabs(entry)), entry);
  if (a.rows <= a.columns) {
    for (Index j = 0; j < a.columns; ++j) a.at(last, j) = 2 * a.at(0, j);
  }
  if (a.rows > a.columns || structure == Structure::symmetric) {
    for (Index i = 0; i < a.rows; ++i) a.at(i, last) = 2 * a.at(i, 0);
  }
}

void make_diagonal(const MatrixSlice& a, bool is_positive, Random& random) {
  std::ranges::fill(a.entries, 0);
  for (Index i = 0; i < std::min(a.rows, a.columns); ++i) {
    const double entry = random.away_from_zero();
    a.at(i, i) = is_positive ? std::fabs(entry) : entry;
  }
}

// A shifted diagonal dominates, so the matrix is well conditioned, though its own diagonal is zero or nearly so.
void make_pivoting(const MatrixSlice& a, double diagonal, Random& random) {
  for (double& entry : a.entries) entry = random.away_from_zero() / static_cast<double>(4 * a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    a.at(i, i) *= diagonal;
    a.at(i, (i + 1) % a.rows) = random.away_from_zero();
  }
}

void negate_some_rows(const MatrixSlice& a, Random& random) {
  for (Index i = 0; i < a.rows; ++i) {
    if (i > 0 && random.bits() % 2 == 0) continue;
    for (Index j = 0; j < a.columns; ++j) a.at(i, j) = 0 - a.at(i, j);
  }
}

void fill_unused_triangle(const MatrixSlice& a, Structure read, bool with_nan, Random& random) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.columns; ++j) {
      if (read == Structure::lower ? j > i : j < i) a.at(i, j) = with_nan ? kNaN : 2 * random.away_from_zero();
    }
  }
}

// Between about u^(−1/2) and u^(−3/4), so that rounding leaves the matrix invertible.
double large_condition(DType dtype, Random& random) {
  const Index digits = -std::ilogb(unit_roundoff(dtype));
  return std::ldexp(1.0, static_cast<int>(random.integer(digits * 2 / 5, digits * 7 / 10)));
}

}  // namespace

void vary_matrices(std::vector<double>& values, Profile profile, const Needs& needs, const TensorType& type,
                   Random random) {
  Fill fill = needs.fill;
  if (profile == Profile::ill_conditioned || profile == Profile::repeated) {
    fill.condition = profile == Profile::repeated ? 1 : large_condition(type.dtype, random);
    values = generate(fill, type, Layout::contiguous, random.fork("spectrum")).values();
    return;
  }
  const Index rows = type.shape.end()[-2];
  const Index columns = type.shape.back();
  const double pivot = random.bits() % 2 == 0 ? 0 : 16 * unit_roundoff(type.dtype);
  // From the end, so that a batch mixes plain matrices in and still has one of the profile.
  for (Index end = std::ssize(values), count = 0; end > 0; end -= rows * columns, ++count) {
    const MatrixSlice a{std::span(values).subspan(end - rows * columns, rows * columns), rows, columns};
    if (count % 3 == 1) continue;
    if (profile == Profile::singular) {
      make_singular(a, fill.structure);
    } else if (profile == Profile::diagonal) {
      make_diagonal(a, fill.structure != Structure::general && fill.structure != Structure::symmetric, random);
    } else if (profile == Profile::zero_pivot) {
      make_pivoting(a, pivot, random);
    } else if (profile == Profile::signed_diagonal) {
      negate_some_rows(a, random);
    } else {
      fill_unused_triangle(a, needs.read, profile == Profile::nan_junk, random);
    }
  }
}

}  // namespace opvet::explorer

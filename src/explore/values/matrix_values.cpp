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

// The lesser of two draws.
Index mostly_low(Index low, Index high, Random& random) {
  const Index first = random.integer(low, high);
  return std::min(first, random.integer(low, high));
}

// Singular values repeat where a matrix falls apart into small, equal blocks. That takes a narrow band or about one
// entry in a row, and few different entries, so most patterns are such.
void fill_pattern(const MatrixSlice& a, Profile profile, Random& random) {
  const Index below = mostly_low(0, 2, random);
  const Index above = mostly_low(1, 2, random);
  const double density =
      static_cast<double>(mostly_low(1, 3, random)) / static_cast<double>(std::max(a.rows, a.columns));
  const bool is_whole = profile == Profile::small_integers || random.integer(0, 3) > 0;
  const Index least = -random.integer(0, profile == Profile::small_integers ? 1 : 2);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.columns; ++j) {
      const bool is_kept = profile == Profile::banded   ? j - i <= above && i - j <= below
                           : profile == Profile::sparse ? random.uniform() < density
                                                        : true;
      a.at(i, j) = !is_kept ? 0 : is_whole ? static_cast<double>(random.integer(least, 1)) : random.away_from_zero();
    }
  }
}

// A diagonal that dominates its row makes the matrix invertible, and a symmetric one positive definite.
void meet_needs(const MatrixSlice& a, const Needs& needs) {
  const Structure structure = needs.fill.structure;
  for (Index i = 0; i < a.rows && structure != Structure::general; ++i) {
    for (Index j = i + 1; j < a.columns; ++j) {
      if (structure >= Structure::symmetric || structure == Structure::lower) a.at(j, i) = a.at(i, j);
      if (structure == Structure::lower) a.at(i, j) = 0;
      if (structure == Structure::upper) a.at(j, i) = 0;
    }
  }
  for (Index i = 0; i < a.rows && (needs.invertible || needs.read == Structure::spd); ++i) {
    double sum = 1;
    for (Index j = 0; j < a.columns; ++j) sum += j == i ? 0 : std::fabs(a.at(i, j));
    a.at(i, i) = std::ceil(sum);
  }
}

}  // namespace

void give_matrices_pattern(std::vector<double>& values, Profile profile, const Needs& needs, const Shape& shape,
                           Random random) {
  const Index rows = shape.end()[-2];
  const Index columns = shape.back();
  for (Index start = 0; start < std::ssize(values); start += rows * columns) {
    const MatrixSlice a{std::span(values).subspan(start, rows * columns), rows, columns};
    fill_pattern(a, profile, random);
    if (rows == columns) meet_needs(a, needs);
  }
}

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

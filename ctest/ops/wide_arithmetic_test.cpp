// The oracle's vector code must keep the digits of plain long double loops.

#include <gtest/gtest.h>

#include "base/random.hpp"
#include "catalogue/svd/jacobi.hpp"
#include "oracle/sum_model.hpp"

namespace opvet {
namespace {

using WideMatrix = Matrix<long double>;

// All 64 bits of each entry are random.
WideMatrix wide_matrix(Index rows, Index columns, long double scale, Random& random) {
  WideMatrix matrix(rows, columns);
  for (long double& entry : matrix.entries) entry = scale * 0x1p-63L * static_cast<std::int64_t>(random.bits());
  return matrix;
}

TEST(WideProduct, MatchesPlainSumsAtAnyScale) {
  Random random(0);
  const Arithmetic rounding{0x1p-53, 0x1p-1022, std::numeric_limits<double>::max(), false};
  for (const long double scale : {1.0L, 1e-50L, 1e50L, 1e-140L, 1e140L}) {
    const WideMatrix x = wide_matrix(5, 70, scale, random);
    const WideMatrix y = wide_matrix(19, 70, scale, random);
    WideMatrix out(x.rows, y.rows);
    WideMatrix amplitudes = out;
    multiply(x.view(), y.view().transposed(), out.entries.data(), &rounding, amplitudes.entries.data());
    EXPECT_TRUE(product(x.view(), y.view().transposed()).entries == out.entries);
    for (Index at = 0; at < std::ssize(out.entries); ++at) {
      SumModel<long double> plain(rounding);
      for (Index l = 0; l < x.columns; ++l) plain.add(x(at / y.rows, l) * y(at % y.rows, l));
      ASSERT_LT(std::fabs(out.entries[at] - plain.sum()), 0x1p-58L * scale * scale);
      ASSERT_NEAR(amplitudes.entries[at] / plain.amplitude(), 1, 0.3);  // the drift depends on how terms are rounded
    }
  }
}

TEST(WideProduct, KeepsInfinityAndNaNInTheirRows) {
  Random random(0);
  WideMatrix x = wide_matrix(3, 8, 1, random);
  x(0, 2) = kInfinity;
  x(1, 5) = kNaN;
  const WideMatrix out = product(x.view(), wide_matrix(8, 8, 1, random).view());
  for (Index j = 0; j < out.columns; ++j) {
    EXPECT_TRUE(std::isinf(out(0, j)) && std::isnan(out(1, j)) && std::isfinite(out(2, j)));
  }
}

void expect_orthogonalized(const WideMatrix& x) {
  constexpr long double kAllowed = 0x1p-57L;  // a sixteenth of a rounding of float64
  WideMatrix rows = x;
  const WideMatrix turns = orthogonalize_rows(rows);
  const WideMatrix columns = x.transposed();
  const long double norm = std::sqrt(dot(x.entries, x.entries));
  const auto length = [&](Index i) { return std::sqrt(dot(rows.row(i), rows.row(i))); };
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      ASSERT_LE(std::fabs(dot(turns.row(i), turns.row(j)) - (i == j ? 1 : 0)), kAllowed);
      if (i == j || std::min(length(i), length(j)) < 0x1p-60L * norm) continue;
      ASSERT_LE(std::fabs(dot(rows.row(i), rows.row(j))), kAllowed * length(i) * length(j));
    }
    for (Index j = 0; j < x.columns; ++j) {
      ASSERT_LE(std::fabs(dot(turns.row(i), columns.row(j)) - rows(i, j)), kAllowed * norm);
    }
  }
}

TEST(WideJacobi, ConvergesOnGradedDeficientAndRepeatedValues) {
  Random random(1);
  for (const long double scale : {1.0L, 1e300L, 1e-300L, 0.0L})
    expect_orthogonalized(wide_matrix(20, 30, scale, random));
  WideMatrix square = wide_matrix(20, 20, 1, random);
  const WideMatrix basis = householder(square, 20);
  for (const long double ratio : {0.9L, 0.5L, 0.2L, 0.01L, 0.0L, 1.0L, 1 - 1e-5L, 1 - 1e-13L}) {
    SCOPED_TRACE(ratio);  // of each singular value to the one before
    WideMatrix scaled = basis;
    for (Index at = 0; at < 400; ++at) scaled.entries[at] *= std::pow(ratio, at / 20);
    expect_orthogonalized(product(basis.view(), scaled.view()));
  }
}

}  // namespace
}  // namespace opvet

#include "support/blocked_product.hpp"

#include <cstring>

#include "base/vectorize.hpp"

namespace opvet {
namespace {

// So many terms of one block's columns stay in the first cache, and those of so many rows in the second.
constexpr Index kTermsAtOnce = 256;
constexpr Index kRowsAtOnce = 192;
// Rows are read where they lie, unless more columns than this read them again.
constexpr Index kMostColumnsOfLooseRows = 64;
// So many partial sums of random terms are hardly ever all near zero.
constexpr Index kPartialSumsOfPeak = 8;

// The sums of a block stay in registers: kRows rows of two vectors each.
template <class VectorType, Index kRowCount>
struct BlockShape {
  using Vector = VectorType;
  static constexpr Index kRows = kRowCount;
  static constexpr Index kLanes = sizeof(Vector) / sizeof(double);
  static constexpr Index kColumns = 2 * kLanes;
};

using NarrowBlock = BlockShape<double __attribute__((vector_size(32))), 6>;
using WideBlock = BlockShape<double __attribute__((vector_size(64))), 8>;

// Both arrays have the product's shape.
struct ProductTarget {
  double* sums;
  double* peaks;
  Index row_stride;
};

MatrixView<double> block_of(MatrixView<double> matrix, Index row, Index rows, Index column, Index columns) {
  return {matrix.entries + row * matrix.row_stride + column * matrix.column_stride, std::min(rows, matrix.rows - row),
          std::min(columns, matrix.columns - column), matrix.row_stride, matrix.column_stride};
}

// Writes the transpose of a square of 4 × 4 entries.
[[gnu::always_inline]] inline void turn_square(const double* from, Index from_stride, double* to, Index to_stride) {
  using Vector = NarrowBlock::Vector;
  Vector lines[4];  // NOLINT(*-avoid-c-arrays): std::array drops the vector attribute
#pragma GCC unroll 4
  for (Index i = 0; i < 4; ++i) __builtin_memcpy(&lines[i], from + i * from_stride, sizeof(Vector));
  const auto write_pair = [&](Index line, const Vector& upper, const Vector& lower) __attribute__((always_inline)) {
    const Vector first = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
    const Vector second = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
    __builtin_memcpy(to + line * to_stride, &first, sizeof first);
    __builtin_memcpy(to + (line + 2) * to_stride, &second, sizeof second);
  };
  write_pair(0, __builtin_shufflevector(lines[0], lines[1], 0, 4, 2, 6),
             __builtin_shufflevector(lines[2], lines[3], 0, 4, 2, 6));
  write_pair(1, __builtin_shufflevector(lines[0], lines[1], 1, 5, 3, 7),
             __builtin_shufflevector(lines[2], lines[3], 1, 5, 3, 7));
}

// Up to kWidth columns as [rows, kWidth], with zeros past the last.
template <Index kWidth>
[[gnu::always_inline]] inline void pack_columns(MatrixView<double> matrix, double* packed) {
  Index row = 0;
  for (; kWidth % 4 == 0 && matrix.columns == kWidth && matrix.row_stride == 1 && row + 4 <= matrix.rows; row += 4) {
#pragma GCC unroll 4
    for (Index i = 0; i < kWidth; i += 4)
      turn_square(matrix.entries + row + i * matrix.column_stride, matrix.column_stride, packed + i, kWidth);
    packed += 4 * kWidth;
  }
  for (; row < matrix.rows; ++row, packed += kWidth) {
    if (matrix.columns < kWidth) {
      for (Index i = 0; i < kWidth; ++i) packed[i] = i < matrix.columns ? matrix(row, i) : 0;
    } else if (matrix.column_stride == 1) {
      std::memcpy(packed, matrix.entries + row * matrix.row_stride, kWidth * sizeof(double));
    } else {
#pragma GCC unroll 16
      for (Index i = 0; i < kWidth; ++i) packed[i] = matrix(row, i);
    }
  }
}

// A whole block, whose rows lie `stride` apart in `sums` and `peaks`. `y` is packed.
template <class Block>
[[gnu::always_inline]] inline void add_whole_block(MatrixView<double> x, const double* y, double* sums, double* peaks,
                                                   Index stride, Index terms_per_peak) {
  using Vector = typename Block::Vector;
  constexpr Index kVectors = 2 * Block::kRows;
  const auto place = [stride](Index vector) { return vector / 2 * stride + vector % 2 * Block::kLanes; };
  Vector held[kVectors];  // NOLINT(*-avoid-c-arrays): std::array drops the vector attribute
#pragma GCC unroll 16
  for (Index i = 0; i < kVectors; ++i) __builtin_memcpy(&held[i], sums + place(i), sizeof(Vector));
  for (Index term = 0; term < x.columns;) {
    for (const Index end = std::min(term + terms_per_peak, x.columns); term < end; ++term, y += Block::kColumns) {
      Vector low;
      Vector high;
      __builtin_memcpy(&low, y, sizeof low);
      __builtin_memcpy(&high, y + Block::kLanes, sizeof high);
#pragma GCC unroll 8
      for (Index row = 0; row < Block::kRows; ++row) {
        held[2 * row] += x(row, term) * low;
        held[2 * row + 1] += x(row, term) * high;
      }
    }
    if (peaks == nullptr) continue;
#pragma GCC unroll 16
    for (Index i = 0; i < kVectors; ++i) {
      Vector peak;
      __builtin_memcpy(&peak, peaks + place(i), sizeof peak);
      peak = held[i] > peak ? held[i] : peak;
      peak = -held[i] > peak ? -held[i] : peak;
      __builtin_memcpy(peaks + place(i), &peak, sizeof peak);
    }
  }
#pragma GCC unroll 16
  for (Index i = 0; i < kVectors; ++i) __builtin_memcpy(sums + place(i), &held[i], sizeof(Vector));
}

// `x` has a whole block's rows, of which so many count. A block that is not whole goes through a copy.
template <class Block>
[[gnu::always_inline]] inline void add_block(MatrixView<double> x, const double* y, const ProductTarget& target,
                                             Index first, Index rows, Index columns, Index terms_per_peak) {
  const std::array<double*, 2> own{target.sums + first, target.peaks != nullptr ? target.peaks + first : nullptr};
  if (rows == Block::kRows && columns == Block::kColumns)
    return add_whole_block<Block>(x, y, own[0], own[1], target.row_stride, terms_per_peak);
  std::array<std::array<double, Block::kRows * Block::kColumns>, 2> copies{};
  const auto for_each_entry = [&](auto visit) {
    for (std::size_t array = 0; array < own.size() && own[array] != nullptr; ++array) {
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j)
          visit(own[array][i * target.row_stride + j], copies[array][i * Block::kColumns + j]);
      }
    }
  };
  for_each_entry([](double entry, double& copy) { copy = entry; });
  add_whole_block<Block>(x, y, copies[0].data(), own[1] != nullptr ? copies[1].data() : nullptr, Block::kColumns,
                         terms_per_peak);
  for_each_entry([](double& entry, double copy) { entry = copy; });
}

template <class Block>
[[gnu::always_inline]] inline void add_by_blocks(MatrixView<double> x, MatrixView<double> y,
                                                 const ProductTarget& target) {
  constexpr Index kRows = Block::kRows;
  const Index terms_per_peak =
      target.peaks != nullptr ? std::max<Index>(x.columns / kPartialSumsOfPeak, 1) : kTermsAtOnce;
  alignas(64) std::array<double, kTermsAtOnce * Block::kColumns> columns;
  thread_local std::vector<double> packed_rows(kRowsAtOnce * kTermsAtOnce);
  std::array<MatrixView<double>, kRowsAtOnce / kRows> groups;
  for (Index top = 0; top < x.rows; top += kRowsAtOnce) {
    const Index height = std::min(kRowsAtOnce, x.rows - top);
    for (Index term = 0; term < x.columns; term += kTermsAtOnce) {
      for (Index row = 0; row < height; row += kRows) {
        MatrixView<double>& group = groups[row / kRows] = block_of(x, top + row, kRows, term, kTermsAtOnce);
        if (group.rows == kRows && y.columns <= kMostColumnsOfLooseRows) continue;
        double* packed = &packed_rows[row * group.columns];
        pack_columns<kRows>(group.transposed(), packed);
        group = {packed, kRows, group.columns, 1, kRows};
      }
      for (Index column = 0; column < y.columns; column += Block::kColumns) {
        const MatrixView<double> panel = block_of(y, term, kTermsAtOnce, column, Block::kColumns);
        pack_columns<Block::kColumns>(panel, columns.data());
        for (Index row = 0; row < height; row += kRows) {
          add_block<Block>(groups[row / kRows], columns.data(), target, (top + row) * target.row_stride + column,
                           std::min(kRows, height - row), panel.columns, terms_per_peak);
        }
      }
    }
  }
}

OPVET_VECTORIZED_WITH_FMA void add_by_narrow_blocks(MatrixView<double> x, MatrixView<double> y,
                                                    const ProductTarget& target) {
  add_by_blocks<NarrowBlock>(x, y, target);
}

OPVET_VECTORIZED_WITH_FMA void add_by_wide_blocks(MatrixView<double> x, MatrixView<double> y,
                                                  const ProductTarget& target) {
  add_by_blocks<WideBlock>(x, y, target);
}

// Only GCC compiles for them. The narrow blocks get their tests from the run under AddressSanitizer.
bool has_wide_vectors() {
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
  return __builtin_cpu_supports("avx512vl");
#else
  return false;
#endif
}

}  // namespace

void add_blocked_product(MatrixView<double> x, MatrixView<double> y, double* out, double* peaks) {
  const auto add = has_wide_vectors() ? add_by_wide_blocks : add_by_narrow_blocks;
  add(x, y, {out, peaks, y.columns});
}

}  // namespace opvet

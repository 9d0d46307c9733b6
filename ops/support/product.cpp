#include "support/product.hpp"

#include <bit>

#include "base/thread_pool.hpp"
#include "base/vectorize.hpp"
#include "oracle/sum_model.hpp"

namespace opvet {
namespace {

constexpr Index kPanelWidth = 16;
using PanelSums = SumModel<double, kPanelWidth>;

// The rows of a matrix in groups of `width`, each group packed as [columns, width]. No processor has vector
// instructions for long doubles, so each is split in two doubles: a head of 26 bits, and the rest.
struct Panels {
  template <class Real>
  Panels(MatrixView<Real> matrix, Index width) : heads((matrix.rows + width - 1) / width * width * matrix.columns) {
    constexpr bool kSplits = std::is_same_v<Real, long double>;
    if (kSplits) rests.resize(heads.size());
    for (Index i = 0; i < matrix.rows; ++i) {
      const Index first = i / width * width * matrix.columns + i % width;
      for (Index j = 0; j < matrix.columns; ++j) {
        const Real entry = matrix(i, j);
        double& head = heads[first + j * width] = static_cast<double>(entry);
        if (!kSplits) continue;
        is_in_range &= (std::fabs(head) > 0x1p-200 && std::fabs(head) < 0x1p200) || entry == 0;
        head = std::bit_cast<double>(std::bit_cast<std::uint64_t>(head) >> 27 << 27);
        rests[first + j * width] = static_cast<double>(entry - head);
      }
    }
  }

  std::vector<double> heads;
  std::vector<double> rests;
  bool is_in_range = true;  // a double holds the square of any product
};

template <bool kModels>
[[gnu::always_inline]] inline void add_terms(const Panels& x, Index row, const Panels& y, Index panel, Index count,
                                             PanelSums& sums) {
  PanelSums local = sums;  // which the terms cannot alias
  if (x.rests.empty()) {
    for (Index l = 0; l < count; ++l) local.add<kModels>(x.heads[row + l], &y.heads[panel + l * kPanelWidth]);
  } else {
    for (Index l = 0, at = panel; l < count; ++l, at += kPanelWidth) {
      local.add_split<kModels>(x.heads[row + l], x.rests[row + l], &y.heads[at], &y.rests[at]);
    }
  }
  sums = local;
}

// The `count` terms from x's entry `row` on, times those of y from its entry `panel` on.
OPVET_VECTORIZED void row_times_panel(const Panels& x, Index row, const Panels& y, Index panel, Index count,
                                      bool is_modelled, PanelSums& sums) {
  if (is_modelled) return add_terms<true>(x, row, y, panel, count, sums);
  add_terms<false>(x, row, y, panel, count, sums);
}

// False, with nothing written, where the entries are out of range.
template <class Real>
bool multiply_by_panels(MatrixView<Real> x, MatrixView<Real> y, Real* out, const Arithmetic* arithmetic,
                        Real* amplitudes) {
  const Panels rows(x, 1);
  const Panels columns(y.transposed(), kPanelWidth);
  if (!rows.is_in_range || !columns.is_in_range) return false;
  const Arithmetic unused{};
  const auto multiply_panel = [&](std::size_t panel) {
    const Index first = static_cast<Index>(panel) * kPanelWidth;
    for (Index i = 0; i < x.rows; ++i) {
      PanelSums sums(arithmetic != nullptr ? *arithmetic : unused);
      row_times_panel(rows, i * x.columns, columns, first * x.columns, x.columns, arithmetic != nullptr, sums);
      for (Index lane = 0; lane < std::min(kPanelWidth, y.columns - first); ++lane) {
        out[i * y.columns + first + lane] = sums.sum<Real>(lane);
        if (arithmetic != nullptr) amplitudes[i * y.columns + first + lane] = sums.amplitude(lane);
      }
    }
  };
  constexpr double kTermsPerThread = 1e8;  // fewer do not repay waking one
  const double terms = static_cast<double>(x.rows) * static_cast<double>(x.columns * y.columns);
  parallel_for((y.columns + kPanelWidth - 1) / kPanelWidth, static_cast<std::size_t>(terms / kTermsPerThread),
               multiply_panel);
  return true;
}

template <class Real>
void multiply_plainly(MatrixView<Real> x, MatrixView<Real> y, Real* out, const Arithmetic* arithmetic,
                      Real* amplitudes) {
  for (Index at = 0; at < x.rows * y.columns; ++at) {
    const Index i = at / y.columns;
    const Index j = at % y.columns;
    Real sum = 0;
    for (Index l = 0; l < x.columns; ++l) sum += x(i, l) * y(l, j);
    out[at] = sum;
    if (arithmetic == nullptr) continue;
    SumModel<Real> model(*arithmetic);
    for (Index l = 0; l < x.columns; ++l) model.add(x(i, l) * y(l, j));
    amplitudes[at] = model.amplitude();
  }
}

template <class Real>
void multiply_in(MatrixView<Real> x, MatrixView<Real> y, Real* out, const Arithmetic* arithmetic, Real* amplitudes) {
  // A panel that is mostly padding wastes time and memory.
  if (4 * y.columns < kPanelWidth || !multiply_by_panels(x, y, out, arithmetic, amplitudes)) {
    multiply_plainly(x, y, out, arithmetic, amplitudes);
  }
}

}  // namespace

void multiply(MatrixView<double> x, MatrixView<double> y, double* out, const Arithmetic* arithmetic,
              double* amplitudes) {
  multiply_in(x, y, out, arithmetic, amplitudes);
}

void multiply(MatrixView<long double> x, MatrixView<long double> y, long double* out, const Arithmetic* arithmetic,
              long double* amplitudes) {
  multiply_in(x, y, out, arithmetic, amplitudes);
}

}  // namespace opvet

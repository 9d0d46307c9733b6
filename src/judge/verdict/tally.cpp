#include "judge/verdict/tally.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "base/vectorize.hpp"

namespace opvet {
namespace {

constexpr std::size_t kTallyBlock = 1024;
constexpr std::size_t kWorstKept = 8;
constexpr Index kMapRows = 48;
constexpr Index kMapColumns = 64;
constexpr double kInfiniteRatio = std::numeric_limits<double>::infinity();

// Has no branch, so that its loop vectorises. The result is never negative or NaN.
[[gnu::always_inline]] inline double ratio_of(double actual, double expected, double allowed) {
  const double quotient = std::fabs(actual - expected) / std::fabs(allowed);
  const bool agree = (actual == expected) | ((actual != actual) & (expected != expected)) | (allowed == kInfiniteRatio);
  const double ratio = (quotient == quotient) & (allowed >= 0) ? quotient : kInfiniteRatio;
  return agree ? 0 : ratio;
}

struct BlockSummary {
  double ratio;
  Index undecided;
};

// Maxima are taken of the bits, which order like the non-negative values and, unlike those, vectorise.
OPVET_VECTORIZED BlockSummary compute_ratios(const double* actual, const double* expected, const double* allowed,
                                             std::span<float> ratios) {
  constexpr double kLeastFloatOverOne = 1 + 0x1p-23;
  std::array<double, kTallyBlock> exact;
  for (std::size_t i = 0; i < ratios.size(); ++i) exact[i] = ratio_of(actual[i], expected[i], allowed[i]);
  std::int64_t worst = 0;
  Index undecided = 0;
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    const double ratio = exact[i];
    worst = std::max(worst, std::bit_cast<std::int64_t>(ratio));
    undecided += allowed[i] == kInfiniteRatio ? 1 : 0;
    // A mismatch stays over 1 as a float.
    ratios[i] = static_cast<float>((ratio > 1) & (ratio < kLeastFloatOverOne) ? kLeastFloatOverOne : ratio);
  }
  return {std::bit_cast<double>(worst), undecided};
}

OPVET_VECTORIZED int count_over(std::span<const float> ratios, float edge) {
  int count = 0;
  for (const float ratio : ratios) count += ratio > edge ? 1 : 0;
  return count;
}

OPVET_VECTORIZED float largest_ratio(std::span<const float> ratios) {
  std::int32_t largest = 0;
  for (const float ratio : ratios) largest = std::max(largest, std::bit_cast<std::int32_t>(ratio));
  return std::bit_cast<float>(largest);
}

// Entry i of `size` lies in cell ⌊i·cells/size⌋. This is the first entry past `cell`.
Index end_of_cell(Index cell, Index cells, Index size) { return ((cell + 1) * size + cells - 1) / cells; }

// By ratio, and then by error: under an exact comparison every ratio is infinite. Then the earlier one.
bool is_worse(const Mismatch& a, const Mismatch& b) {
  const auto badness = [](const Mismatch& entry) {
    return std::pair(ratio_of(entry.actual, entry.expected, entry.allowed), ratio_of(entry.actual, entry.expected, 1));
  };
  return badness(a) != badness(b) ? badness(a) > badness(b) : a.index < b.index;
}

void advance_index(Shape& index, const Shape& shape, Index steps) {
  for (std::size_t axis = index.size(); axis-- > 0;) {
    index[axis] += steps;
    if (index[axis] < shape[axis]) return;
    steps = index[axis] / shape[axis];
    index[axis] %= shape[axis];
  }
}

}  // namespace

double error_ratio(double actual, double expected, double allowed) { return ratio_of(actual, expected, allowed); }

Tally::Tally(Shape shape) : shape_(std::move(shape)), entries_(count_of(shape_)) {
  if (entries_ == 0) return;
  const Index columns = shape_.empty() ? 1 : shape_.back();
  map_.rows = std::min(entries_ / columns, kMapRows);
  map_.columns = std::min(columns, kMapColumns);
  map_.ratios.resize(map_.rows * map_.columns);
}

void Tally::add(std::span<const double> actual, std::span<const double> expected, std::span<const double> allowed) {
  if (expected.size() != actual.size() || allowed.size() != actual.size() || std::ssize(actual) > entries_ - next_) {
    throw std::logic_error("the compared entries do not fit their shape");
  }
  for (std::size_t start = 0; start < actual.size(); start += kTallyBlock) {
    const std::size_t size = std::min(kTallyBlock, actual.size() - start);
    add_block(actual.subspan(start, size), expected.subspan(start, size), allowed.subspan(start, size));
  }
}

void Tally::add_at(Index first, std::span<const double> actual, std::span<const double> expected,
                   std::span<const double> allowed) {
  next_ = first;
  add(actual, expected, allowed);
}

void Tally::include(const Tally& other) {
  added_ += other.added_;
  undecided_ += other.undecided_;
  ratio_ = std::max(ratio_, other.ratio_);
  std::ranges::transform(map_.ratios, other.map_.ratios, map_.ratios.begin(), std::ranges::max);
  std::ranges::transform(over_edge_, other.over_edge_, over_edge_.begin(), std::plus());
  if (!other.pattern_) return;
  if (!pattern_) pattern_.emplace(shape_);
  pattern_->include(*other.pattern_);
  for (const Mismatch& mismatch : other.worst_) keep_if_worst(mismatch);
}

void Tally::add_block(std::span<const double> actual, std::span<const double> expected,
                      std::span<const double> allowed) {
  std::array<float, kTallyBlock> buffer;
  const std::span ratios(buffer.data(), actual.size());
  const BlockSummary block = compute_ratios(actual.data(), expected.data(), allowed.data(), ratios);
  ratio_ = std::max(ratio_, block.ratio);
  undecided_ += block.undecided;
  for (std::size_t edge = 0; edge < kHistogramEdges.size() && block.ratio > kHistogramEdges[edge]; ++edge) {
    over_edge_[edge] += count_over(ratios, static_cast<float>(kHistogramEdges[edge]));
  }
  if (block.ratio > 0) add_to_map(ratios);
  for (Index i = 0; block.ratio > 1 && i < std::ssize(ratios); ++i) {
    if (ratios[i] > 1) add_mismatch(next_ + i, actual[i], expected[i], allowed[i]);
  }
  add_equal(std::ssize(ratios));
}

void Tally::add_to_map(std::span<const float> ratios) {
  const Index columns = shape_.empty() ? 1 : shape_.back();
  const Index rows = entries_ / columns;
  Index row = next_ / columns;
  Index column = next_ % columns;
  Index cell_row = row * map_.rows / rows;
  for (; !ratios.empty(); ++row, column = 0) {
    if (row * map_.rows >= (cell_row + 1) * rows) ++cell_row;
    float* cells = map_.ratios.data() + cell_row * map_.columns;
    const Index end = std::min(columns, column + std::ssize(ratios));
    const std::span line = ratios.first(end - column);
    ratios = ratios.subspan(line.size());
    if (columns == map_.columns) {
      for (Index i = column; i < end; ++i) cells[i] = std::max(cells[i], line[i - column]);
      continue;
    }
    for (Index cell = column * kMapColumns / columns, from = column; from < end; ++cell) {
      const Index to = std::min(end, end_of_cell(cell, kMapColumns, columns));
      cells[cell] = std::max(cells[cell], largest_ratio(line.subspan(from - column, to - from)));
      from = to;
    }
  }
}

void Tally::add_mismatch(Index flat, double actual, double expected, double allowed) {
  if (!pattern_) pattern_.emplace(shape_);
  latest_.index.resize(shape_.size());
  advance_index(latest_.index, shape_, flat - latest_flat_);
  latest_flat_ = flat;
  latest_.actual = actual;
  latest_.expected = expected;
  latest_.allowed = allowed;
  pattern_->add(flat, latest_);
  keep_if_worst(latest_);
}

void Tally::keep_if_worst(const Mismatch& mismatch) {
  if (worst_.size() == kWorstKept) {
    if (!is_worse(mismatch, worst_.back())) return;
    worst_.pop_back();
  }
  worst_.insert(std::upper_bound(worst_.begin(), worst_.end(), mismatch, is_worse), mismatch);
}

CheckResult Tally::result() const {
  // Entries that nobody compared must not pass.
  if (added_ != entries_) throw std::logic_error("some entries were never compared");
  CheckResult result;
  result.shape = shape_;
  result.entries = entries_;
  result.undecided = undecided_;
  result.ratio = ratio_;
  if (!pattern_) return result;

  result.status = Status::failed;
  result.mismatches = pattern_->count();
  result.message = pattern_->describe();
  result.worst = worst_;
  result.map = map_;
  Index left = entries_;
  for (const Index over : over_edge_) {
    result.histogram.push_back(left - over);
    left = over;
  }
  result.histogram.push_back(left);
  return result;
}

}  // namespace opvet

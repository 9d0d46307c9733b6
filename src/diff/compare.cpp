#include "diff/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/watcher.hpp"
#include "diff/scans.hpp"
#include "judge/verdict/tally.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

constexpr Index kDiffBlock = 1024;
constexpr Index kCachedBytes = 256 << 10;  // a box that stays in the processor's cache
constexpr Index kMostBoxBytes = 32 << 20;
constexpr long double kNoTolerance = std::numeric_limits<long double>::infinity();

// A scalar stands for shape [1].
Box box_in(const Dataset& dataset, const Box& box) {
  return box.size.size() == dataset.shape().size() ? box : whole(dataset.shape());
}

// Rounded up to two digits.
std::string at_least(long double value) {
  const long double unit = std::pow(10.0L, std::floor(std::log10(value)) - 1);
  return fmt::format("{:.2g}", static_cast<double>(std::ceil(value * (1 + 1e-12L) / unit) * unit));
}

// The numbers of one box of a dataset.
class NumberBuffer {
 public:
  explicit NumberBuffer(const Dataset& dataset)
      : dataset_(dataset), dtype_(dataset.contents().dtype.value_or(DType::float64)) {}

  DType dtype() const { return dtype_; }

  void read(const Box& box) {
    const std::size_t size = count_of(box.size) * dataset_.contents().size;
    if (bytes_.size() < size) bytes_.resize(size);
    dataset_.read(box_in(dataset_, box), std::span(bytes_).first(size));
  }

  std::span<double> widened(Index start, Index count) {
    const std::span values(values_.data(), count);
    widen(dtype_, &bytes_[start * size_of(dtype_)], values);
    for (Index i = 0; dataset_.contents().is_uint64 && i < count; ++i)
      values[i] = static_cast<double>(exact(start + i));
    return values;
  }

  // A long double holds every 64-bit integer.
  long double exact(Index place) const {
    double value = 0;
    std::int64_t integer = 0;
    if (dtype_ != DType::int64) {
      widen(dtype_, &bytes_[place * size_of(dtype_)], {&value, 1});
      return value;
    }
    std::memcpy(&integer, &bytes_[place * sizeof integer], sizeof integer);
    if (dataset_.contents().is_uint64) return static_cast<long double>(static_cast<std::uint64_t>(integer));
    return static_cast<long double>(integer);
  }

  bool same_bits(const NumberBuffer& other, Index start, Index count) const {
    const std::size_t size = size_of(dtype_);
    return dtype_ == other.dtype_ && dataset_.contents().is_uint64 == other.dataset_.contents().is_uint64 &&
           std::memcmp(&bytes_[start * size], &other.bytes_[start * size], count * size) == 0;
  }

 private:
  const Dataset& dataset_;
  DType dtype_;
  std::vector<std::byte> bytes_;
  std::array<double, kDiffBlock> values_{};
};

// A survey in the order that is quickest to read shows most large datasets to agree. The others get a tally, which
// needs row-major order. An entry may be off by max(atol + rtol·|b|, floor).
class NumberComparison {
 public:
  NumberComparison(const Dataset& a, const Dataset& b, const std::optional<Bound>& bound, const Observer& observer)
      : a_(a), b_(b), observer_(observer), shape_(b.shape()), grain_(b.grain()), bound_(bound.value_or(Bound{})) {
    for (std::size_t axis = 0; a.shape() == b.shape() && axis < grain_.size(); ++axis) {
      grain_[axis] = std::max(grain_[axis], a.grain()[axis]);
    }
    const auto entry_size = static_cast<Index>(std::max(a.contents().size, b.contents().size));
    box_entries_ = (count_of(grain_) == 1 ? kCachedBytes : kMostBoxBytes) / entry_size;
    for (const Dataset* dataset : {&a, &b}) {
      if (dataset->is_filtered()) box_entries_ = std::max(box_entries_, count_of(dataset->grain()));
    }
    if (b.contents().is_complex) shape_.push_back(2);
    at_scale_ = !bound && is_float(a_numbers_.dtype()) && is_float(b_numbers_.dtype());
    if (at_scale_) bound_.rtol = std::max(roundings_of(a_numbers_.dtype()), roundings_of(b_numbers_.dtype()));
  }

  CheckResult verdict() {
    constexpr Index kAlwaysTallied = 1 << 20;  // a tally also measures the margin of a pass
    const bool is_small = count_of(shape_) <= kAlwaysTallied;
    const double excess = survey();
    const bool identical = std::ranges::count(identical_boxes_, false) == 0;
    if (identical) return {.shape = shape_, .entries = count_of(shape_), .ratio = 0};
    if (at_scale_ && (excess > 0 || is_small)) measure_floor();
    if (excess > floor_ || is_small || has_int64()) return tally();
    return {.shape = shape_, .entries = count_of(shape_)};
  }

 private:
  // Half types accumulate in float32, so their results round only a few times.
  static double roundings_of(DType dtype) { return (is_half(dtype) ? 4 : 16) * unit_roundoff(dtype); }

  bool has_int64() const { return a_numbers_.dtype() == DType::int64 || b_numbers_.dtype() == DType::int64; }

  // Calls `visit` with each box and how many numbers it has.
  void each_box(const Shape& grain, const std::function<void(const Box&, Index)>& visit) const {
    for_each_box(b_.shape(), grain, box_entries_, [&](const Box& box) {
      if (observer_.interrupted()) throw Interrupted();
      visit(box, count_of(box.size) * (b_.contents().is_complex ? 2 : 1));
      return true;
    });
  }

  // The largest error outside the bound.
  double survey() {
    double excess = 0;
    each_box(grain_, [&](const Box& box, Index count) {
      a_numbers_.read(box);
      b_numbers_.read(box);
      identical_boxes_.push_back(a_numbers_.same_bits(b_numbers_, 0, count));
      if (identical_boxes_.back() || (excess > 0 && !at_scale_)) return;  // without a floor, any excess fails
      for (Index start = 0; start < count; start += kDiffBlock) {
        const Index size = std::min(kDiffBlock, count - start);
        excess =
            std::max(excess, largest_excess(a_numbers_.widened(start, size), b_numbers_.widened(start, size), bound_));
      }
    });
    return excess;
  }

  void measure_floor() {
    DatasetScale scale;
    each_box(grain_, [&](const Box& box, Index count) {
      b_numbers_.read(box);
      for (Index start = 0; start < count; start += kDiffBlock) {
        scale.add(b_numbers_.widened(start, std::min(kDiffBlock, count - start)));
      }
    });
    floor_ =
        bound_.rtol * std::max({scale.value(), least_normal(a_numbers_.dtype()), least_normal(b_numbers_.dtype())});
  }

  CheckResult tally() {
    Tally tally(shape_);
    const bool boxes_as_surveyed = count_of(grain_) == 1;
    std::size_t boxes = 0;
    Index done = 0;
    each_box(Shape(grain_.size(), 1), [&](const Box& box, Index count) {
      done += count;
      if (boxes_as_surveyed && identical_boxes_[boxes++]) return tally.add_equal(count);
      a_numbers_.read(box);
      b_numbers_.read(box);
      for (Index start = 0; start < count; start += kDiffBlock) {
        block_place_ = done - count + start;
        tally_block(tally, start, std::min(kDiffBlock, count - start));
      }
    });
    CheckResult result = tally.result();
    if (result.status == Status::failed) result.message += exact_example_ + "\n" + passing_tolerance();
    return result;
  }

  void tally_block(Tally& tally, Index start, Index count) {
    if (a_numbers_.same_bits(b_numbers_, start, count)) return tally.add_equal(count);
    const std::span actual = a_numbers_.widened(start, count);
    const std::span expected = b_numbers_.widened(start, count);
    std::array<double, kDiffBlock> buffer;
    const std::span allowed(buffer.data(), count);
    fill_allowed(expected, bound_, floor_, allowed);
    has_int64() ? judge_exactly(start, actual, expected, allowed) : note_errors(actual, expected);
    tally.add(actual, expected, allowed);
  }

  void note_errors(std::span<const double> actual, std::span<const double> expected) {
    const auto [largest, relative] = largest_errors(actual, expected);
    largest_error_ = std::max<long double>(largest_error_, largest);
    largest_relative_error_ = std::max<long double>(largest_relative_error_, relative);
  }

  // Doubles cannot tell large integers apart, so the entries for the tally are nudged to give the exact verdict.
  void judge_exactly(Index start, std::span<double> actual, std::span<const double> expected,
                     std::span<double> allowed) {
    for (Index i = 0; i < std::ssize(actual); ++i) {
      const long double a = a_numbers_.exact(start + i);
      const long double b = b_numbers_.exact(start + i);
      if (a == b) continue;
      const long double error = std::isnan(a - b) ? kNoTolerance : std::fabs(a - b);
      largest_error_ = std::max(largest_error_, error);
      largest_relative_error_ = std::max(largest_relative_error_, b == 0 ? kNoTolerance : error / std::fabs(b));
      if (error == kNoTolerance || (a == actual[i] && b == expected[i])) continue;
      if (error <= allowed[i]) {
        allowed[i] = std::max(allowed[i], std::fabs(actual[i] - expected[i]));
        continue;
      }
      if (actual[i] == expected[i]) actual[i] = std::nextafter(actual[i], a < b ? -HUGE_VAL : HUGE_VAL);
      allowed[i] = std::min(allowed[i], std::nextafter(std::fabs(actual[i] - expected[i]), 0.0));
      if (!exact_example_.empty()) continue;
      exact_example_ =
          fmt::format("\nexactly, {} is {:.20Lg} and not {:.20Lg}", to_text(unravel(block_place_ + i, shape_)), a, b);
    }
  }

  std::string passing_tolerance() const {
    if (largest_error_ == kNoTolerance) return "no tolerance would pass, since values that are not finite differ";
    const bool relative = largest_relative_error_ > 0 && largest_relative_error_ < 1;
    return fmt::format("would pass with --atol {}{}", at_least(largest_error_),
                       relative ? " or --rtol " + at_least(largest_relative_error_) : "");
  }

  const Dataset& a_;
  const Dataset& b_;
  const Observer& observer_;
  NumberBuffer a_numbers_{a_};
  NumberBuffer b_numbers_{b_};
  Shape shape_;  // with a last axis of 2 for complex numbers
  Shape grain_;
  Index box_entries_ = 0;

  Bound bound_;
  bool at_scale_ = false;
  double floor_ = 0;

  std::vector<bool> identical_boxes_;
  Index block_place_ = 0;  // of the block in hand, in row-major order
  long double largest_error_ = 0;
  long double largest_relative_error_ = 0;
  std::string exact_example_;
};

std::string excerpt_of(const std::string& text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("\"{}{}\"", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

// Entries that are not numbers must be equal.
CheckResult compare_items(const Dataset& a, const Dataset& b, const Observer& observer) {
  CheckResult result{.shape = b.shape(), .entries = count_of(b.shape())};
  MismatchPattern pattern(b.shape());
  std::string example;
  Index flat = 0;
  const Index most_entries = kCachedBytes / static_cast<Index>(std::max(a.contents().size, b.contents().size) + 32);
  for_each_box(b.shape(), Shape(b.shape().size(), 1), most_entries, [&](const Box& box) {
    if (observer.interrupted()) throw Interrupted();
    const std::vector<std::string> actual = a.read_items(box_in(a, box));
    const std::vector<std::string> expected = b.read_items(box);
    for (std::size_t i = 0; i < actual.size(); ++i, ++flat) {
      if (actual[i] == expected[i]) continue;
      // These values fit no pattern.
      const Mismatch mismatch{.index = unravel(flat, b.shape()), .actual = 1, .allowed = NAN};
      pattern.add(flat, mismatch);
      if (pattern.count() > 1) continue;
      example = "\nthe first is " + to_text(mismatch.index);
      if (b.contents().description != "text") continue;
      example += fmt::format(": got {}, expected {}", excerpt_of(actual[i]), excerpt_of(expected[i]));
    }
    return true;
  });
  result.mismatches = pattern.count();
  if (result.mismatches == 0) return result;
  result.status = Status::failed;
  result.message = pattern.describe() + example;
  return result;
}

bool hold_the_same_kind(const Contents& a, const Contents& b) {
  return a.dtype && b.dtype ? a.is_complex == b.is_complex : a.description == b.description;
}

}  // namespace

std::optional<CheckResult> compare_datasets(const Dataset& a, const Dataset& b, const std::optional<Bound>& bound,
                                            const Observer& observer) {
  const auto verdict = [](Status status, std::string message) {
    return CheckResult{.status = status, .message = std::move(message)};
  };
  if (!same_shape(a.shape(), b.shape())) {
    return verdict(Status::failed, fmt::format("has shape {}, expected {}", to_text(a.shape()), to_text(b.shape())));
  }
  if (!hold_the_same_kind(a.contents(), b.contents())) {
    return verdict(Status::failed,
                   fmt::format("holds {}, expected {}", a.contents().description, b.contents().description));
  }
  if (a.contents().size == 0 || b.contents().size == 0) {
    return verdict(Status::error, fmt::format("holds {}, which diff cannot read; leave it out with --exclude",
                                              b.contents().description));
  }
  try {
    if (!b.contents().dtype) return compare_items(a, b, observer);
    const CheckResult of_numbers = NumberComparison(a, b, bound, observer).verdict();
    // Codes that are equal numbers in the guessed dtype, as 0 and −0 are, may differ in the true one.
    const bool is_guessed = a.contents().is_guessed && b.contents().is_guessed;
    return is_guessed && !bound && of_numbers.status == Status::passed ? compare_items(a, b, observer) : of_numbers;
  } catch (const Interrupted&) {
    return std::nullopt;
  }
}

}  // namespace opvet

#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "judge/verdict/mismatch_pattern.hpp"
#include "judge/verdict/verdict.hpp"

namespace opvet {

// Error over allowed error: 0 where the values are equal or both NaN, or where `allowed` is infinite (undecided);
// infinite where only one of them is finite, they are unlike, or `allowed` is NaN.
double error_ratio(double actual, double expected, double allowed);

// Compares a tensor with its expected values piece by piece, in constant memory.
class Tally {
 public:
  explicit Tally(Shape shape);

  // The next entries, in row-major order.
  void add(std::span<const double> actual, std::span<const double> expected, std::span<const double> allowed);
  // The next entries, where the caller knows them to equal the expected ones.
  void add_equal(Index count) {
    added_ += count;
    next_ += count;
  }
  // Adds the entries from `first` on, which must come after all that it has. `include` fills the gaps.
  void add_at(Index first, std::span<const double> actual, std::span<const double> expected,
              std::span<const double> allowed);
  // Of other entries of the same tensor. The order of these calls does not matter.
  void include(const Tally& other);
  Tally blank() const { return Tally(shape_); }
  double ratio() const { return ratio_; }  // the worst so far

  // Sets status (passed or failed), shape, entries, mismatches, undecided and ratio; for a failure also message,
  // worst, map and histogram.
  CheckResult result() const;

 private:
  void add_block(std::span<const double> actual, std::span<const double> expected, std::span<const double> allowed);
  void add_to_map(std::span<const float> ratios);
  void add_mismatch(Index flat, double actual, double expected, double allowed);
  void keep_if_worst(const Mismatch& mismatch);

  Shape shape_;
  Index entries_;
  Index added_ = 0;
  Index next_ = 0;
  Index undecided_ = 0;
  double ratio_ = 0;
  ErrorMap map_;
  std::array<Index, kHistogramEdges.size()> over_edge_{};  // how many ratios lie above each edge

  std::optional<MismatchPattern> pattern_;  // from the first mismatch on
  Mismatch latest_;
  Index latest_flat_ = 0;
  std::vector<Mismatch> worst_;
};

}  // namespace opvet

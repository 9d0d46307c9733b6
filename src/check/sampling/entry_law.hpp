#pragma once

#include <array>

#include "check/sampling/draws.hpp"
#include "check/sampling/paired_test.hpp"

namespace opvet {

// How far rounding may move a kernel's draw from the baseline's.
struct DrawRounding {
  double relative = 0;  // to the entry's largest draw
  double absolute = 0;
  // A nudge of the inputs that moves a draw by more than this has changed a decision.
  double relative_jump = 0;
  double absolute_jump = 0;
};

// The statistics of a draw that are summed over all entries.
enum Pooled : std::uint8_t {
  kUnseen,
  kNotFinite,
  kZero,
  kLocation,
  kSpread,
  kAboveMean,
  kFarOut,
  kCommonness,
  kPooledCount
};

// What the pilot shows of one entry's distribution, and the statistics of a draw that follow from it.
class EntryLaw {
 public:
  // So many quantiles, and so many of the likeliest codes, get a statistic of their own.
  static constexpr std::size_t kMostLandmarks = 8;
  static constexpr std::size_t kMostStatistics = kPooledCount + 2 * kMostLandmarks;
  static constexpr double kDeviationsOfFarOut = 2;
  // The pooled ones, then whether it is above each cut, then whether it is each of the likeliest codes.
  using Statistics = std::array<Enclosure, kMostStatistics>;
  using Slacks = std::array<double, kMostStatistics>;

  EntryLaw(std::span<const double> pilot, std::span<const double> nudged, const DrawRounding& rounding, bool is_code);

  // Any answer passes where the baseline may give NaN.
  bool is_judged() const { return values_.back() != kDrawnNan; }
  bool varies() const { return values_.size() > 1; }
  std::size_t statistic_count() const { return kPooledCount + cuts_.size() + likeliest_.size(); }
  // Of a draw of the baseline, or of one of the kernel, which may have been rounded otherwise.
  void measure_exact(double value, Statistics& statistics) const { measure(value, 0, statistics); }
  void measure_rounded(double value, Statistics& statistics) const { measure(value, error_, statistics); }
  // How much the mean of each may change by decisions that rounding can turn, as at a tie on the edge of a top-k.
  const Slacks& slacks() const { return slacks_; }
  // Of kCommonness.
  double mean_commonness() const { return mean_commonness_; }

  // As "entry [3] is above 0.5 in 12% of the kernel's calls, and in 50% of the baseline's".
  std::string describe(std::size_t statistic, const PairedTest& test, std::span<const double> of_kernel) const;

 private:
  void measure(double value, double error, Statistics& statistics) const;
  void choose_landmarks(const std::vector<double>& sorted);
  void measure_moments(std::span<const double> pilot);
  void measure_slacks(std::span<const double> pilot, std::span<const double> nudged, const DrawRounding& rounding);
  std::size_t nearest(double value) const;
  double standardised(double value) const;

  bool is_code_;
  std::vector<double> values_;      // distinct, and rising
  std::vector<double> log_shares_;  // of each
  double log_share_of_unseen_;
  std::vector<double> cuts_;
  std::vector<double> likeliest_;
  double mean_ = 0;
  double deviation_ = 0;
  double mean_commonness_ = 0;
  double error_ = 0;
  Slacks slacks_{};
};

}  // namespace opvet

#pragma once

#include <algorithm>

namespace opvet {

// What a number may have been without the kernel's rounding errors.
struct Enclosure {
  Enclosure& operator+=(const Enclosure& other) {
    low += other.low;
    high += other.high;
    return *this;
  }
  double middle() const { return (low + high) / 2; }

  double low = 0;
  double high = 0;
};

// Compares one statistic between pairs of independent calls, one of the kernel and one of the baseline.
//
// If both have one distribution, each difference d is as likely as −d, whatever that distribution is. By Hoeffding's
// inequality for random signs, (Σd)² / (2 Σd²) then exceeds s with a probability of at most 2 exp(−s).
class PairedTest {
 public:
  void add(const Enclosure& of_kernel, double of_baseline) {
    const Enclosure difference{of_kernel.low - of_baseline, of_kernel.high - of_baseline};
    sum_ += difference;
    squares_ += std::max(difference.low * difference.low, difference.high * difference.high);
    kernel_sum_ += of_kernel.middle();
    baseline_sum_ += of_baseline;
    ++pairs_;
  }

  // The least that s can be, where the means of the statistic may also differ by `slack`.
  double surprise(double slack) const {
    const double excess = std::max(sum_.low, -sum_.high) - slack * pairs_;
    return excess > 0 ? excess * excess / (2 * squares_) : 0;
  }
  double kernel_mean() const { return kernel_sum_ / pairs_; }
  double baseline_mean() const { return baseline_sum_ / pairs_; }

 private:
  Enclosure sum_;
  double squares_ = 0;
  double kernel_sum_ = 0;
  double baseline_sum_ = 0;
  double pairs_ = 0;
};

}  // namespace opvet

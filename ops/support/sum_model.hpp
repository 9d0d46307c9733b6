#pragma once

#include <algorithm>
#include <cmath>

#include "graph/oracle_call.hpp"

namespace opvet {

// The rounding error of a sum of terms t with prefix sums p, where q are those sums run in order in the compute type:
//   a = c|v| + c√n (‖t‖₂ + max|p_k|)/2 + max (n/k)|q_k − p_k|/4.
// The last part covers the one-sided errors of sums whose terms are alike. It holds kLanes sums, for vector code.
template <class Real, std::size_t kLanes = 1>
class SumModel {
 public:
  explicit SumModel(const Rounding& rounding)
      : rounding_(&rounding), splitter_(1 + rounding.unit * 2 / std::numeric_limits<Real>::epsilon()) {}

  // Adds factor · terms[lane] to each sum.
  [[gnu::always_inline]] void add(Real factor, const Real* terms) {
    const Real weight = 1 / static_cast<double>(++count_);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const Real term = factor * terms[lane];
      sum_[lane] += term;
      squares_[lane] += term * term;
      peak_[lane] = std::max(peak_[lane], std::fabs(sum_[lane]));
      // Veltkamp's splitting rounds to the compute type's digits, with no limit on the exponent.
      const Real unrounded = narrow_[lane] + term;
      const Real scaled = unrounded * splitter_;
      narrow_[lane] = scaled - (scaled - unrounded);
      drift_[lane] = std::max(drift_[lane], weight * std::fabs(narrow_[lane] - sum_[lane]));
    }
  }
  void add(Real term) { add(1, &term); }

  Real sum(std::size_t lane = 0) const { return sum_[lane]; }

  Real amplitude(std::size_t lane = 0) const {
    if (!std::isfinite(sum_[lane])) return 0;
    const auto count = static_cast<Real>(count_);
    const Real root = std::sqrt(static_cast<double>(count_));
    const Real magnitude = root * std::sqrt(squares_[lane]);  // at least Σ|t|
    if (count_ > 1 && magnitude > rounding_->largest) return kNaN;
    const Real flushed = std::min(count * rounding_->tiny, magnitude) / 2;
    return rounding_->unit * (std::fabs(sum_[lane]) + (magnitude + root * peak_[lane]) / 2) + count * drift_[lane] / 4 +
           flushed;
  }

 private:
  const Rounding* rounding_;
  Real splitter_;
  Index count_ = 0;
  std::array<Real, kLanes> sum_{};
  std::array<Real, kLanes> squares_{};
  std::array<Real, kLanes> peak_{};
  std::array<Real, kLanes> narrow_{};
  std::array<Real, kLanes> drift_{};
};

// The sums of an op's first output: with their model in the exact pass, and plain in the others.
template <class Real>
class OutputSum {
 public:
  explicit OutputSum(OracleCall<Real>& call) : call_(&call), model_(call.rounding) {
    if (call.pass == Pass::exact) call.amplitude.resize(call.out[0].size());
  }

  void add(Real term) {
    sum_ += term;
    if (call_->pass == Pass::exact) model_.add(term);
  }

  void store(std::size_t entry) const {
    call_->out[0][entry] = sum_;
    if (call_->pass == Pass::exact) call_->amplitude[entry] = model_.amplitude();
  }

 private:
  OracleCall<Real>* call_;
  Real sum_ = 0;
  SumModel<Real> model_;
};

}  // namespace opvet

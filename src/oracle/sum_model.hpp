#pragma once

#include <algorithm>
#include <cmath>

#include "oracle/oracle_call.hpp"

namespace opvet {

// The rounding error of a sum of terms t with prefix sums p, where q are those sums run in order in the compute type:
//   a = c|v| + c√n (‖t‖₂ + max|p_k|)/2 + max (n/k)|q_k − p_k|/4.
// The last part covers the one-sided errors of sums whose terms are alike. Partial sums in a half type add more.
// It holds kLanes sums, for vector code.
template <class Real, std::size_t kLanes = 1>
class SumModel {
 public:
  explicit SumModel(const Arithmetic& arithmetic)
      : arithmetic_(&arithmetic), splitter_(1 + arithmetic.unit * 2 / std::numeric_limits<Real>::epsilon()) {}

  // Adds factor · terms[lane] to each sum. Without kModels there is no amplitude.
  template <bool kModels = true>
  [[gnu::always_inline]] void add(Real factor, const Real* terms) {
    const Real weight = 1 / static_cast<double>(++count_);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const Real term = factor * terms[lane];
      sum_[lane] += term;
      if (kModels) follow(lane, term, weight, 0);
    }
  }
  void add(Real term) { add(1, &term); }

  // Adds (head + rest) · (heads[lane] + rests[lane]), to about 78 bits. Heads have 26 bits, so that their product is
  // exact, and Knuth's two-sum finds what its addition loses.
  template <bool kModels>
  [[gnu::always_inline]] void add_split(Real head, Real rest, const Real* heads, const Real* rests) {
    const Real weight = 1 / static_cast<double>(++count_);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const Real large = head * heads[lane];
      const Real small = (head + rest) * rests[lane] + rest * heads[lane];
      const Real sum = sum_[lane] + large;
      const Real taken = sum - sum_[lane];
      tail_[lane] += ((sum_[lane] - (sum - taken)) + (large - taken)) + small;
      sum_[lane] = sum;
      if (kModels) follow(lane, large + small, weight, tail_[lane]);
    }
  }

  template <class Wide = Real>
  Wide sum(std::size_t lane = 0) const {
    return Wide{sum_[lane]} + tail_[lane];
  }

  Real amplitude(std::size_t lane = 0) const {
    if (!std::isfinite(sum_[lane])) return 0;
    const auto count = static_cast<Real>(count_);
    const Real root = std::sqrt(static_cast<double>(count_));
    const Real magnitude = root * std::sqrt(squares_[lane]);  // at least Σ|t|
    if (count_ > 1 && magnitude > arithmetic_->largest) return kNaN;
    const Real flushed = std::min(count * arithmetic_->tiny, magnitude) / 2;
    return arithmetic_->unit * (std::fabs(sum_[lane]) + (magnitude + root * peak_[lane]) / 2) +
           count * drift_[lane] / 4 + flushed +
           arithmetic_->noise_of_parts(count_) * (magnitude / std::max<Real>(root, 1) + peak_[lane]);
  }

 private:
  [[gnu::always_inline]] void follow(std::size_t lane, Real term, Real weight, Real tail) {
    squares_[lane] += term * term;
    const Real size = std::fabs(sum_[lane]);
    peak_[lane] = size > peak_[lane] ? size : peak_[lane];
    // Veltkamp's splitting rounds to the compute type's digits, with no limit on the exponent.
    const Real unrounded = narrow_[lane] + term;
    const Real scaled = unrounded * splitter_;
    narrow_[lane] = scaled - (scaled - unrounded);
    const Real drift = weight * std::fabs((narrow_[lane] - sum_[lane]) - tail);
    drift_[lane] = drift > drift_[lane] ? drift : drift_[lane];
  }

  const Arithmetic* arithmetic_;
  Real splitter_;
  Index count_ = 0;
  alignas(std::min<std::size_t>(kLanes * sizeof(Real), 64)) std::array<Real, kLanes> sum_{};
  std::array<Real, kLanes> tail_{};  // what add_split keeps beyond sum_
  std::array<Real, kLanes> squares_{};
  std::array<Real, kLanes> peak_{};
  std::array<Real, kLanes> narrow_{};
  std::array<Real, kLanes> drift_{};
};

// The part of the error of a sum of so many terms that does not depend on their order, in roundings of ‖t‖₂.
inline double least_roundings_of_terms(const Arithmetic& arithmetic, Index count) {
  const double of_cuts =
      arithmetic.matrix_unit ? arithmetic.matrix_unit->random_cuts(count) / arithmetic.deviations : 0;
  return std::sqrt(static_cast<double>(count)) / 2 + (arithmetic.noise_of_parts(count) + of_cuts) / arithmetic.unit;
}

// Likewise the part that grows with the largest partial sum, in roundings of that.
inline double least_roundings_of_peak(const Arithmetic& arithmetic, Index count) {
  return std::sqrt(static_cast<double>(count)) / 2 + arithmetic.noise_of_parts(count) / arithmetic.unit;
}

// The sums of an op's first output: with their model in the exact pass, and plain in the others.
template <class Real>
class OutputSum {
 public:
  explicit OutputSum(OracleCall<Real>& call) : call_(&call), model_(call.arithmetic) {
    if (call.pass == Pass::exact) call.amplitude().resize(call.out[0].size());
  }

  void add(Real term) {
    sum_ += term;
    if (call_->pass == Pass::exact) model_.add(term);
  }

  void store(std::size_t entry) const {
    call_->out[0][entry] = sum_;
    if (call_->pass == Pass::exact) call_->amplitude()[entry] = model_.amplitude();
  }

 private:
  OracleCall<Real>* call_;
  Real sum_ = 0;
  SumModel<Real> model_;
};

}  // namespace opvet

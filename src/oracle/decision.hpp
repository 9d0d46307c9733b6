#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "graph/decision_kin.hpp"
#include "oracle/noise.hpp"

namespace opvet {

// In place of the number of an outcome: each decision is the kernel's where it shows a possible one, and else the
// oracle's.
inline constexpr int kNoOutcome = -1;
// The outcomes before this one take every open decision low, and then high.
inline constexpr int kFirstDrawnOutcome = 2;
// In this share of the drawn outcomes, a quantity that several decisions share lies on their threshold itself.
inline constexpr double kShareOnThreshold = 0.2;
// A tie of more entries has more outcomes than can be tried, so what depends on it is undecided.
inline constexpr int kMostTriedWays = 24;

// What the oracle knows of one node that decides. An entry is open if its deciding quantity, within its allowed error,
// may give another outcome. Samples measure that error and keep the outcome, since noise that flipped it would let
// anything between two outcomes pass, and more.
template <class Real>
class Decision {
 public:
  // In a sample, for one of `count` deciding quantities.
  void add_deviation(std::size_t quantity, std::size_t count, Real deviation) {
    squares_.resize(count);
    squares_[quantity] += static_cast<long double>(deviation) * deviation;
  }

  // In Pass::exactness, for a quantity that no step on its way rounds. A tie there is decided.
  void note_exact(std::size_t quantity, std::size_t count) {
    is_exact_.resize(count);
    is_exact_[quantity] = true;
  }

  // The same number gives the same outcome in a graph and in its gradient.
  void begin_outcome(int number, std::span<const Real> shown, double margin_per_root) {
    outcome = number;
    noise_ = Noise(seed_of(kin.first_twin));
    shown_ = shown;
    margin_per_root_ = margin_per_root;
    most_ways = 1;
    is_untried.clear();
  }

  // The rest is for Pass::outcome.
  Real margin(std::size_t quantity) const {
    if (squares_.empty() || (!is_exact_.empty() && is_exact_[quantity])) return 0;
    return static_cast<Real>(margin_per_root_ * std::sqrt(squares_[quantity]));
  }
  // The kernel's decision for an entry, or NaN.
  Real shown(std::size_t entry) const { return shown_.empty() ? Real(NAN) : shown_[entry]; }
  // From −1 to 1.
  double uniform() { return to_uniform(noise_()); }
  // −1, 0 or 1: where an open quantity lies from its threshold, for all the decisions that share it.
  int side_of(std::size_t quantity) const {
    const double drawn = to_uniform(noise_of_value(Noise(seed_of(kin.first_on_quantity))(), quantity));
    const bool is_below = outcome < kFirstDrawnOutcome ? outcome == 0 : drawn < 0;
    if (outcome >= kFirstDrawnOutcome && std::fabs(drawn) < kShareOnThreshold) return 0;
    return is_below != kin.is_swapped ? -1 : 1;
  }

  DecisionKin kin;
  std::span<const Real> kept;  // the outcomes that other passes keep; empty in an exact pass that takes its own
  int outcome = kNoOutcome;
  bool is_stretched = false;     // in this outcome, an open rounding errs by more than it may
  int most_ways = 1;             // of an entry that does not follow the kernel
  std::vector<bool> is_untried;  // by entry: it has over kMostTriedWays; empty for none

 private:
  static double to_uniform(double noise) { return noise - std::copysign(0.5, noise); }
  std::uint64_t seed_of(int value) const {
    return static_cast<std::uint64_t>(outcome) << 32 | static_cast<std::uint64_t>(value);
  }

  std::vector<long double> squares_;  // a probability of 1e-200 has no square in double
  std::vector<bool> is_exact_;
  std::span<const Real> shown_;
  double margin_per_root_ = 0;
  Noise noise_{0};
};

}  // namespace opvet

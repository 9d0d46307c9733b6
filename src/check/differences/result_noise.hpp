#pragma once

#include "check/expected/case_estimate.hpp"
#include "check/trial/wide_run.hpp"

namespace opvet {

// ±uniform(0.5, 1.5) in few bits, the same for equal values.
double share_of_value(double value, std::uint64_t salt);

// A run counts as float64 if its unit roundoff is below this, which lies between those of float32 and float64.
constexpr bool is_float64_unit(double unit) { return unit < 0x1p-40; }

// The least noise of a wide run's result, and of a moved entry: that of a short formula.
inline constexpr double kRoundingsOfWideResult = 4;

// The rounding noise A in each entry of a wide run's results, and what it adds up to in each slot of a projection.
// It starts at a few roundings of the entry, and costlier evidence only raises it.
class ResultNoise {
 public:
  ResultNoise() = default;
  ResultNoise(const WideRun& run, double unit);

  void project(std::vector<Projection> projections, Index slot_count);
  // From the kernel's own second differences.
  void measure(Trial& trial, const WideRun& run);
  // From the oracle's rounding model, which also knows of tails that a kernel loses altogether.
  void derive(Trial& trial, const Computation& function);
  bool is_derived() const { return is_derived_; }

  // ‖w∘A‖₂
  double of(Index slot) const { return norms_[slot]; }
  // How far the slot may depart from a straight line without that being a sign of a nearby pole or kink.
  double unseen_bend(Index slot) const { return bends_[slot]; }

 private:
  void sum_into_slots();

  double unit_ = 0;
  Tensors results_;
  std::vector<double> usual_;  // the rms of each result's measured noise, where no oracle can derive it
  Tensors entries_;
  std::vector<Projection> projections_;
  std::vector<double> norms_;
  std::vector<double> bends_;
  bool is_measured_ = false;
  bool is_derived_ = false;
};

}  // namespace opvet

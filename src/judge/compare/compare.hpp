#pragma once

#include "judge/estimate/estimate.hpp"
#include "judge/verdict/verdict.hpp"

namespace opvet {

// Whether an answer of all zeros would fail.
enum class Visibility : std::uint8_t {
  zero,    // no, and rightly, since the values are truly zero
  hidden,  // no, though some value is not zero
  seen,    // yes
};

// Of one entry. `zero_share` is as for Estimate.
Visibility visibility_of(double expected, double allowed, double zero_share, DType dtype);

struct Comparison {
  CheckResult verdict;
  Tensor allowed;  // absent where the shapes differ; infinite for an entry that the ends of the range decide
  std::vector<Index> mismatches;
  Visibility visibility = Visibility::seen;
};

// Judges one tensor of a device, of dtype `dtype`, by an explicit bound or else by the estimate's allowance.
// `excused`, where not empty, marks entries for which any finite answer passes.
struct Comparer {
  Estimate& estimate;
  std::size_t result;
  DType dtype;
  std::optional<Bound> bound;
  std::optional<double> max_ulp;  // in place of the estimate's allowance
  bool measures_ulp = false;
  bool tests_trend = false;  // of a tensor whose entries all pass
  Leniency leniency;
  std::optional<double> rms;  // of the whole result, where `actual` is only a part of it
  // Gets the values that the verdict is counted from.
  std::function<void(const Tensor& expected, const Tensor& allowed)> on_tally;

  Comparison operator()(const Tensor& actual, const Expected& expected, const std::vector<bool>& excused = {}) const;
};

CheckResult verdict_on_other_shape(const Shape& actual, const Shape& expected);
// A pass becomes inconclusive if an all-zero answer would have passed too, or if over half of the entries could not be
// judged.
void doubt_blind_pass(CheckResult& verdict, Visibility visibility, std::optional<Bound> bound, DType dtype);

// Expected values that were themselves computed in a dtype may be off by as much as a kernel of that dtype.
double share_of_own_errors(const Expected& expected, DType dtype);

Tensor explicit_allowance(const Tensor& expected, Bound bound);
// The bound's around `values` where there is one, and else the estimate's.
Tensor likely_allowance(Estimate& estimate, std::size_t result, const Tensor& values, std::optional<Bound> bound);

// Adds this share of an rms to each entry. The rms is that of the kernel's own result, since a tile knows no other. A
// wrong entry raises it by far less than its own error.
void add_share_of_rms(Tensor& allowed, double share, double rms);

// Lets any answer pass for the marked entries.
void leave_undecided(Tensor& allowed, const std::vector<bool>& marks);

// Two int64 entries that differ may be equal as doubles. Moves the expected one of each such pair to the next double,
// and describes the first pair.
std::string tell_wide_integers_apart(const Tensor& actual, Expected& expected);

// Compares float64 tensors of one shape.
CheckResult tally(const Tensor& actual, const Tensor& expected, const Tensor& allowed);

// The relative error that would show in a quarter of the entries that are decided and not zero.
std::optional<double> resolution_of(const Tensor& expected, const Tensor& allowed);

}  // namespace opvet

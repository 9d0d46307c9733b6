#pragma once

#include "judge/estimate/estimate.hpp"

// The test of a whole tensor. A half type lets each entry be off by several roundings, but not all in one way.
namespace opvet {

// So many entries show a trend as well as all do.
inline constexpr Index kMostEntriesOfTrend = Index{1} << 15;

// Entries that have passed, and that have a finite answer.
struct PassedEntries {
  // Adds about kMostEntriesOfTrend of these float64 tensors, evenly spaced, and gives their places.
  std::vector<Index> add(const Tensor& actual_values, const Tensor& expected_values, const Tensor& allowed_errors);

  std::vector<double> actual;
  std::vector<double> expected;
  std::vector<double> allowed;
};

struct TrendSetting {
  const RoundingModel& model;
  DType dtype;
  // Those of the same entries. It is asked only where the allowed errors alone do not explain the tensor's.
  std::function<RightErrors()> right_errors;
  double widening = 1;  // over 1 where the expected values have rounding errors of their own
};

// Makes the verdict a failure if the errors have a gain, a bias or an rms that rounding does not explain.
void judge_trend(const PassedEntries& entries, const TrendSetting& setting, CheckResult& verdict);

}  // namespace opvet

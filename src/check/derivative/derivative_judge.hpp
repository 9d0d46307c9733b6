#pragma once

#include "check/differences/differencer.hpp"
#include "check/expected/expected_values.hpp"
#include "judge/compare/compare.hpp"

namespace opvet {

// One tensor of a device's derivative, and what is known of it so far.
struct ClaimedDerivative {
  Tensor actual;  // float64; absent where the device gave none
  DType dtype = DType::float64;
  Tensor tolerance;
  Tensor expected;  // float64; absent until a source has a value
  MergedVerdict verdict;
};

// Judges derivatives of any order and mode against every source of expected values.
class DerivativeJudge {
 public:
  // For a tensor with entries that differ: the comparison that counts, in which some may be excused.
  using SecondLook = std::function<Comparison(const Comparer&, const Expected&, const Comparison& first)>;

  DerivativeJudge(std::vector<ClaimedDerivative>& claimed, const ExpectedValues& sources, std::optional<Bound> bound,
                  Leniency leniency)
      : claimed_(claimed), sources_(sources), bound_(bound), leniency_(leniency) {}

  // Gives each its verdict so far, and its tolerance.
  void compare(const SecondLook& second_look) const;

  // What is left to finite differences. Nothing where a baseline defines the derivative.
  std::optional<Effort> effort_of_differences(std::size_t result) const;
  std::optional<Effort> effort_of_differences() const;

 private:
  std::vector<ClaimedDerivative>& claimed_;
  const ExpectedValues& sources_;
  std::optional<Bound> bound_;
  Leniency leniency_;
};

}  // namespace opvet

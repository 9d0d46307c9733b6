#pragma once

#include "check/derivative/derivative_judge.hpp"
#include "check/trial/variables.hpp"

namespace opvet {

inline constexpr const char* kNothingResolved =
    "finite differences resolve nothing here: an all-zero answer would pass";

// A result of the function that is differenced.
struct SlopedResult {
  std::size_t place;
  Shape shape;
  const Variable* variable = nullptr;  // where the result is its gradient, whose mirrored entries count together
};

// Each claimed derivative says how one result changes along these directions, with a row for each.
struct ProductDirections {
  const Variable& moved;
  const Tensors& rows;
  std::optional<double> delta;
  std::vector<SlopedResult> results;  // by claimed derivative
  std::size_t result_count;           // of the function
};

// What differences have shown of one derivative.
enum class Resolved : std::uint8_t {
  only_zeros,
  nothing,  // it is not zero, but all zeros would pass
  something,
};

// Judges each entry of the derivatives that have not failed yet by finite differences. Throws OutOfTime.
std::vector<Resolved> judge_by_slopes(std::vector<ClaimedDerivative>& claimed, const ProductDirections& directions,
                                      Differencer& differencer, Estimate& estimate, Effort effort, Patience patience);

}  // namespace opvet

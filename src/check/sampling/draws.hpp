#pragma once

#include <span>
#include <string>
#include <vector>

#include "tensor/tensor.hpp"

namespace opvet {

// Each entry keeps some hundreds of draws. Of a larger result, half as many are watched at each end.
inline constexpr Index kMostWatchedEntries = Index{1} << 16;
// Stands for NaN, so that draws can be sorted. An infinity becomes half of it, with its sign.
inline constexpr double kDrawnNan = 0x1p1021;

// The values that the entries of one result took in many calls.
class Draws {
 public:
  // All calls give a tensor of one size.
  void add(const Tensor& result);

  Index calls() const { return calls_; }
  Index watched() const { return std::ssize(by_entry_); }
  std::span<const double> of(Index watched_entry) const { return by_entry_[watched_entry]; }

 private:
  std::vector<std::vector<double>> by_entry_;
  Index calls_ = 0;
};

// The index of a watched entry in a result of this shape.
Shape index_of_watched(Index watched_entry, const Shape& shape);

bool is_finite_draw(double value);
std::string text_of_draw(double value);

// All the draws of one result. Every call has a seed of its own, but for the last two kinds.
struct ResultDraws {
  TensorType type;
  Draws kernel;
  Draws baseline;  // as many
  Draws pilot;     // further ones of the baseline, which choose the statistics and take no part in their tests
  Draws nudged;    // the first of the pilot's again, on inputs that are off by rounding; there may be none
  Draws wide;      // likewise, in float32 in place of a half type
};

}  // namespace opvet

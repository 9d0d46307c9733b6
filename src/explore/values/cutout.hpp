#pragma once

#include <compare>
#include <span>

#include "tensor/shape.hpp"

namespace opvet::explorer {

// Where an input lies in a larger one whose values it keeps. Axes are matched from the end.
struct Cutout {
  Shape whole;
  Shape start;

  auto operator<=>(const Cutout&) const = default;

  bool fits(const Shape& shape) const;
  // Of the values of `whole`, those of a shape that fits.
  std::vector<double> cut(std::span<const double> values, const Shape& shape) const;
  // Keeps the far end of each axis in place while the input goes from one shape to another of the same rank.
  void keep_tail(const Shape& from, const Shape& to);
};

}  // namespace opvet::explorer

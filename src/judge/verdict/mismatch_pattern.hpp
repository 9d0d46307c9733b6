#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "judge/verdict/verdict.hpp"

namespace opvet {

// What the mismatches of a tensor have in common, in their places and their values: often enough to name the bug.
class MismatchPattern {
 public:
  explicit MismatchPattern(const Shape& shape) : shape_(shape), axes_(shape.size()) {}

  // `flat` is the place of `mismatch.index` in row-major order.
  void add(Index flat, const Mismatch& mismatch);
  void include(const MismatchPattern& other);
  Index count() const { return count_; }
  // As "4 of 2,052 entries differ, all at index 512 of axis 1".
  std::string describe() const;

 private:
  struct Extent {
    Index least = std::numeric_limits<Index>::max();
    Index most = std::numeric_limits<Index>::min();

    void include(Index value) {
      least = std::min(least, value);
      most = std::max(most, value);
    }
    void include(const Extent& other) {
      least = std::min(least, other.least);
      most = std::max(most, other.most);
    }
    Index length() const { return most - least + 1; }
  };

  struct Axis {
    Extent extent;
    Index step = 0;  // the greatest common divisor of the distances between indices
  };

  // The numbers that explain every mismatch so far.
  struct Fit {
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();

    void require(double centre, double radius);
    bool holds() const { return low <= high; }
  };

  void add_values(const Mismatch& mismatch);
  bool is_unlikely(double share) const;
  std::string describe_axes(bool only_if_filled) const;
  std::string describe_triangle() const;
  std::string describe_places() const;
  std::string describe_values() const;

  Shape shape_;
  Index count_ = 0;
  std::vector<Axis> axes_;
  Extent flat_;
  Extent diagonal_;  // column − row, in the last two axes
  Index nans_ = 0;
  Index infinities_ = 0;
  Index zeros_ = 0;
  Fit factor_;  // actual = factor · expected
  Fit offset_;  // actual = expected + offset
};

}  // namespace opvet

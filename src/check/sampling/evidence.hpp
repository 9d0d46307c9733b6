#pragma once

#include <cmath>
#include <limits>
#include <string>

namespace opvet {

// The most surprising of a family of paired tests.
class Evidence {
 public:
  // Counts a test. True if it is the most surprising so far, so that the caller sets `text`.
  bool takes(double surprise) {
    ++tests_;
    if (surprise <= surprise_) return false;
    surprise_ = surprise;
    return true;
  }

  // A right kernel exceeds x with a probability of at most exp(−x).
  double weight() const {
    return tests_ == 0 ? -std::numeric_limits<double>::infinity() : surprise_ - std::log(2 * tests_);
  }

  std::string text;

 private:
  double surprise_ = 0;
  double tests_ = 0;
};

}  // namespace opvet

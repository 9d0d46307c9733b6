#pragma once

#include "tensor/tensor.hpp"

namespace opvet {

// The size of the terms that may have cancelled in each entry of a result: as a rule, the tensor's rms. Entries that
// lie far below all the larger ones, as scores do beside a mask of −1e9, have an rms of their own.
class EntryScales {
 public:
  // `sizes` is float64, and its signs do not matter.
  explicit EntryScales(const Tensor& sizes);

  double of(double size) const { return size < boundary_ ? lower_ : whole_; }
  double lowest() const { return boundary_ > 0 ? lower_ : whole_; }

 private:
  double whole_;
  double boundary_ = 0;
  double lower_ = 0;
};

}  // namespace opvet

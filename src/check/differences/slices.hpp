#pragma once

#include "check/trial/variables.hpp"

namespace opvet {

// The parts of an input that its op keeps apart. Each reaches its own slot of the results, so one entry of
// every part can be moved at once.
class Slices {
 public:
  Slices(Trial& trial, const Variable& variable);

  Index count() const { return count_; }
  Index length() const { return length_; }  // entries in a slice
  Index slice_of(Index entry) const { return slices_[entry]; }
  Index place_in_slice(Index entry) const { return places_[entry]; }
  // The slice of each entry of each result; empty where there is only one.
  const Tensors& slots() const { return slots_; }

 private:
  Index count_ = 1;
  Index length_ = 1;
  std::vector<Index> slices_;
  std::vector<Index> places_;
  Tensors slots_;
};

// The length of a slice, without the cost of indexing them.
Index slice_length(const Trial& trial, const Variable& variable);

}  // namespace opvet

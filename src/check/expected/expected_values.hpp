#pragma once

#include "check/expected/case_estimate.hpp"

// The one place that chooses what a check compares a device's results with.
namespace opvet {

// The case's reference file, or null where it has none or a baseline takes its place.
const StoredCase* reference_in_force(const Trial& trial);
std::string source_of_reference_file(const Trial& trial);

// How one check gets its values from each source. A list has an item for each result, whose values are absent if the
// source lacks that result. It is empty if the source lacks them all.
struct ValueReaders {
  std::function<std::vector<Expected>(const StoredCase&)> file;
  std::function<std::vector<Expected>()> baseline;
  std::function<std::shared_ptr<Estimate>(const Tensors& from_file)> estimate;
};

class ExpectedValues {
 public:
  // `order` is that of the derivative, and 0 for outputs. Throws what the readers throw.
  ExpectedValues(const Trial& trial, int order, const ValueReaders& readers);

  // It gives the allowed error, whichever source has the values.
  Estimate& estimate() const { return *estimate_; }

  // What to compare one result with; empty where there is nothing. An output has one source: the baseline, else the
  // file, else the oracle. A derivative is compared with the file's values first, and then with those of the baseline,
  // else the oracle, else its own kernel in a wider dtype.
  std::vector<Expected> of(std::size_t result) const;

  // Whether those include the estimate's own values.
  bool uses_estimate() const { return baseline_.empty() && estimate_->origin != Origin::none; }
  // Whether finite differences need only confirm a derivative. Otherwise they must resolve it by themselves.
  bool settles_derivative(std::size_t result) const;
  // Whether an own op's baseline gives this derivative. It then says what is right, also where that is not the slope:
  // it may detach a value, or follow a convention.
  bool defines_derivative(std::size_t result) const {
    return estimate_->origin == Origin::baseline && estimate_->has_value(result);
  }

 private:
  const Trial& trial_;
  int order_;
  std::vector<Expected> file_;
  std::shared_ptr<Estimate> estimate_;
  std::vector<Expected> baseline_;
};

}  // namespace opvet

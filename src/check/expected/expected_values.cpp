#include "check/expected/expected_values.hpp"

#include <algorithm>

namespace opvet {
namespace {

std::vector<Expected> labelled(std::vector<Expected> all, Origin origin, const std::string& source) {
  for (Expected& expected : all) {
    expected.origin = origin;
    expected.source = source;
  }
  return all;
}

bool has_values(const std::vector<Expected>& all, std::size_t result) {
  return result < all.size() && all[result].values;
}

}  // namespace

const StoredCase* reference_in_force(const Trial& trial) {
  return trial.has_baseline() ? nullptr : trial.setting.reference;
}

std::string source_of_reference_file(const Trial& trial) {
  return "reference file " + trial.spec.reference.filename().string();
}

ExpectedValues::ExpectedValues(const Trial& trial, int order, const ValueReaders& readers)
    : trial_(trial), order_(order) {
  if (const StoredCase* reference = reference_in_force(trial); reference != nullptr) {
    file_ = labelled(readers.file(*reference), Origin::reference_file, source_of_reference_file(trial));
  }
  Tensors from_file(file_.size());
  std::ranges::transform(file_, from_file.begin(), &Expected::values);
  estimate_ = readers.estimate(from_file);
  // Without an oracle, the estimate is itself made of the baseline's runs.
  if (trial.has_baseline() && trial.has_oracle()) {
    baseline_ = labelled(readers.baseline(), Origin::baseline, "baseline " + trial.setting.baseline.name);
  }
}

std::vector<Expected> ExpectedValues::of(std::size_t result) const {
  std::vector<Expected> chosen;
  if (has_values(file_, result)) chosen.push_back(file_[result]);
  if (order_ == 0 && !chosen.empty()) return chosen;
  if (has_values(baseline_, result)) {
    chosen.push_back(baseline_[result]);
  } else if (estimate_->origin != Origin::none && estimate_->has_value(result)) {
    Expected own = estimated_values(*estimate_, result);
    if (own.values) chosen.push_back(std::move(own));
  }
  return chosen;
}

bool ExpectedValues::settles_derivative(std::size_t result) const {
  const bool is_independent = estimate_->origin == Origin::oracle || estimate_->origin == Origin::baseline;
  return (is_independent && estimate_->has_value(result)) || (order_ == 1 && has_values(file_, result));
}

}  // namespace opvet

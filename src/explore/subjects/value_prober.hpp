#pragma once

#include "explore/subjects/reference.hpp"
#include "explore/subjects/size_model.hpp"

namespace opvet::explorer {

// Asks the reference about the user's case with other values in one input.
class ValueProber {
 public:
  // `own` is that case as it was built, with plain values.
  ValueProber(Case own, const SizeModel& model, const Reference& reference)
      : own_(std::move(own)), model_(model), reference_(reference), own_results_(reference.answer(own_).results) {}

  const Case& own() const { return own_; }
  const SizeModel& model() const { return model_; }
  // Empty where it refuses them.
  Tensors results_with(std::size_t input, const Tensor& values) const {
    return reference_.answer(with(input, values)).results;
  }
  bool has_raising_kernel(std::size_t input, const Tensor& values) const {
    return reference_.has_raising_kernel(with(input, values));
  }
  std::optional<Index> cost_with(std::size_t input, const Tensor& values) const {
    return reference_.plain_cost(with(input, values), std::numeric_limits<std::int32_t>::max());
  }
  const Tensors& own_results() const { return own_results_; }

 private:
  Case with(std::size_t input, const Tensor& values) const {
    Case changed = own_;
    changed.inputs[input].values = values;
    return changed;
  }

  Case own_;
  const SizeModel& model_;
  const Reference& reference_;
  Tensors own_results_;
};

}  // namespace opvet::explorer

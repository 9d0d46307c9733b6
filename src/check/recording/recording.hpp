#pragma once

#include "check/trial/trial.hpp"
#include "judge/verdict/verdict.hpp"

// Storing a device's answers to all that the checks ask, and giving them again.
namespace opvet {

// Asks, and judges nothing. A stage that gives no value is stored as a failure.
StoredCase record_trial(Trial& trial);

// What a stored failure was when it happened.
CheckResult verdict_of(const StoredFailure& failure);

// Answers the computations that were recorded. Any other is unsupported.
class RecordedDevice final : public Device {
 public:
  RecordedDevice(const StoredCase& stored, Tensors inputs) : stored_(stored), inputs_(std::move(inputs)) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override;

 private:
  Tensors outputs(const Graph& graph) const;
  Tensors gradients(const Graph& graph, const Tensors& inputs) const;
  Tensors product(const std::string& stage, const Graph& graph, const Tensors& inputs) const;

  const StoredCase& stored_;
  Tensors inputs_;  // of the case; a computation's further inputs are cotangents
};

}  // namespace opvet

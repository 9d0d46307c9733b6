#pragma once

#include "check/expected/early_estimate.hpp"
#include "check/expected/expected_values.hpp"
#include "check/trial/variables.hpp"

// A gradient from each of its sources: the tested device, a file, the baseline and the oracle.
namespace opvet {

// The tested device's gradients for one set of cotangents.
struct DeviceGradients {
  // Runs the device. Throws DeviceFailure.
  DeviceGradients(Trial& trial, const std::vector<Variable>& variables, Tensors cotangents);

  const std::vector<Variable>& variables;
  Tensors cotangents;
  Computation computation;
  std::unique_ptr<EarlyEstimate> estimate;
  Tensors raw;     // by variable; absent where a user's op gave none
  Tensors values;  // the same in float64, and symmetric where the input is
};

// What to compare them with. A reference file's gradients apply only where the cotangents are the file's.
ExpectedValues expected_gradients(Trial& trial, const DeviceGradients& actual, bool has_cotangents_of_file);

// By variable: whether the reference file or the baseline has a gradient that is not all zeros.
std::vector<bool> has_gradient_elsewhere(const Trial& trial, const DeviceGradients& actual);

}  // namespace opvet

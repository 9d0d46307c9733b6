#pragma once

#include "check/trial/variables.hpp"

// The cotangents of a gradient check: one for each result, absent for a result that is left out.
namespace opvet {

// The inputs that the gradient check differentiates by.
Places gradient_inputs(const Case& spec);

// Signed and random unless the options say otherwise: constant ones hide permuted gradients.
Tensors random_cotangents(Trial& trial, const GradOptions& options);

// A recording's, else the reference file's where they serve as well as random ones, else random ones.
Tensors main_cotangents(Trial& trial);

// A file's, for the signs of the tested device's vectors. Empty where it has none.
Tensors stored_cotangents(Trial& trial, const StoredCase* stored);

// Those of PaddlePaddle's loss, the mean of the chosen outputs' means.
Tensors mean_cotangents(Trial& trial);

// The same cotangents for a device whose outputs, and so whose signs, are `to` rather than `from`.
Tensors with_signs_of(const Trial& trial, const Tensors& cotangents, const Tensors& from, const Tensors& to);

// A gradient that also gives these results of its forward, before its own.
inline Computation with_results_first(const ValueIds& outputs, Computation gradient) {
  gradient.graph.results.insert(gradient.graph.results.begin(), outputs.begin(), outputs.end());
  return gradient;
}

// The tested device's results of a gradient of the trial's forward. Under autograd, the same call shows whether the
// outputs change when a gradient is wanted. Throws DeviceFailure.
Tensors run_gradient(Trial& trial, const Computation& gradient);

}  // namespace opvet

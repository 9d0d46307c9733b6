#pragma once

#include <set>

#include "check/trial/trial.hpp"

// What a measured tolerance reads from the case itself, since no graph tells it.
namespace opvet {

// An estimate of the longest sum in a kernel: its longest axis, or the entries that it folds into one.
double longest_sum(const Tensors& inputs, const Tensor& result);

// The size that a gradient's terms may have before they cancel to a small result.
double size_of_gradient_terms(Trial& trial, const Computation& computation);

// A dtype that is no float counts as finer than any.
DType coarser(DType a, DType b);

DType coarsest_input(const Trial& trial);

// The dtype whose roundings a result may have. Inputs are exact, so a float32 result is held to float32 beside half
// inputs too. A backward may read the rounded outputs.
DType precision_of(Trial& trial, const Computation& computation, DType result);

// Those that one input holds more than once. A value that only equals one of another input is compared with it.
std::set<double> values_that_rank_alike(std::span<const Tensor> inputs);

}  // namespace opvet

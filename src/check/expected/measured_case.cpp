#include "check/expected/measured_case.hpp"

#include <algorithm>
#include <cmath>

#include "check/expected/entry_scales.hpp"
#include "tensor/statistics.hpp"

namespace opvet {

double longest_sum(const Tensors& inputs, const Tensor& result) {
  Index longest = 1;
  for (const Tensor& input : inputs) {
    for (const Index size : input.shape()) longest = std::max(longest, size);
    longest = std::max(longest, input.count() / std::max<Index>(result.count(), 1));
  }
  return static_cast<double>(longest);
}

double size_of_gradient_terms(Trial& trial, const Computation& computation) {
  double size = 1;
  for (const Tensor& output : trial.outputs()) {
    if (is_float(output.dtype())) size = std::max(size, EntryScales(output.cast(DType::float64)).lowest());
  }
  double cotangents = 0;
  for (const Tensor& cotangent : std::span(computation.inputs).subspan(trial.inputs().size())) {
    cotangents = std::max(cotangents, root_mean_square(cotangent));
  }
  return size * cotangents;
}

DType coarser(DType a, DType b) { return unit_roundoff(b) > unit_roundoff(a) ? b : a; }

DType coarsest_input(const Trial& trial) {
  DType dtype = trial.spec.dtype;
  for (const Tensor& input : trial.inputs()) dtype = coarser(dtype, input.dtype());
  return is_float(dtype) ? dtype : DType::float32;
}

DType precision_of(Trial& trial, const Computation& computation, DType result) {
  const bool has_float64 = std::ranges::count(trial.inputs(), DType::float64, &Tensor::dtype) > 0;
  DType dtype = coarser(has_float64 ? DType::float64 : DType::float32, result);
  for (const Tensor& output : computation.order > 0 ? trial.outputs() : Tensors())
    dtype = coarser(dtype, output.dtype());
  const DType inputs = coarsest_input(trial);
  return is_float(result) && unit_roundoff(dtype) < unit_roundoff(inputs) ? dtype : inputs;
}

std::set<double> values_that_rank_alike(std::span<const Tensor> inputs) {
  std::set<double> repeated;
  for (const Tensor& input : inputs) {
    std::set<double> seen;
    for (const double value : input.values()) {
      if (!std::isnan(value) && !seen.insert(value).second) repeated.insert(value);
    }
  }
  return repeated;
}

}  // namespace opvet

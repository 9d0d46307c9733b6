#pragma once

#include <functional>

#include "base/random.hpp"
#include "device/device.hpp"
#include "judge/estimate/computation.hpp"
#include "tensor/statistics.hpp"

// Running a kernel in a wider dtype than its case's, and measuring its noise there.
namespace opvet {

struct WideRun {
  Device* device = nullptr;
  DType dtype = DType::float64;
  Computation computation;
  Tensors results;               // float64
  std::vector<bool> is_integer;  // by result, as the device gave it; empty for none

  // The float64 results with each float entry x of the first `moved` inputs replaced by move(x); nothing on a refusal.
  // An input whose entries are all whole numbers stays, since it may hold indices or labels.
  std::optional<Tensors> run_moved(std::size_t moved, const std::function<double(double)>& move) const;
  // The same with new values for one input.
  std::optional<Tensors> run_with(std::size_t input, std::span<const double> values) const;
};

// In the widest of float64 and float32 that the device runs without fault, and at least in `narrowest`.
std::optional<WideRun> run_widest(Device& device, const Computation& computation, DType narrowest);

// The unit roundoff that the kernel really works with: eager code often computes in float32 inside, and some
// kernels in a half type.
double working_unit(const WideRun& run, std::size_t moved, Random random);

// Whether the results, or `only` one, pass through a half type inside the kernel, however wide its inputs are.
bool is_rounded_to_half(const WideRun& run, std::size_t moved, std::optional<std::size_t> only, Random random);

// Whether all its entries are small whole numbers, so that it may hold indices or labels.
bool may_hold_labels(const Tensor& input);

}  // namespace opvet

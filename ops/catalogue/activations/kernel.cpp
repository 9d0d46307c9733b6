#include "backend/kernel.hpp"

namespace opvet::kernels {
namespace {

void relu_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return larger(x, 0); });
}

void silu_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return x * logistic(x); });
}

void softplus_kernel(const Call& call) {
  map_entries(call, [] OPVET_SHARED(double x) { return larger(x, 0) + softplus_excess(x); });
}

// 1 + erf(t) = erfc(−t) and 1 + tanh(t) = 2 logistic(2t): the right sides keep the negative tail.
void gelu_kernel(const Call& call) {
  constexpr double kRootOfHalf = 0.70710678118654752440;
  constexpr double kRootOfTwoOverPi = 0.79788456080286535588;
  if (call.text("approximate") == "tanh") {
    map_entries(call,
                [] OPVET_SHARED(double x) { return x * logistic(2 * kRootOfTwoOverPi * (x + 0.044715 * x * x * x)); });
  } else {
    map_entries(call, [] OPVET_SHARED(double x) { return x / 2 * std::erfc(-x * kRootOfHalf); });
  }
}

const RegisterKernels kActivationKernels{
    {"relu", relu_kernel}, {"silu", silu_kernel}, {"softplus", softplus_kernel}, {"gelu", gelu_kernel}};

}  // namespace
}  // namespace opvet::kernels

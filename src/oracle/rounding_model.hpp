#pragma once

#include <array>
#include <string_view>

#include "tensor/dtype.hpp"

namespace opvet {

// The precision that a kernel may work in, where that is less than its dtype's.
enum class Compute : std::uint8_t { native, tf32, float16, bfloat16 };

inline constexpr std::array<std::string_view, 4> kComputeNames{"native", "tf32", "float16", "bfloat16"};

// The arithmetic that a right kernel may use for one node.
struct Arithmetic {
  double unit;        // c, the unit roundoff of the compute type
  double tiny;        // its least normal number
  double largest;     // its largest finite number
  bool tf32;          // matrix products may round their operands to 11 bits
  double deviations;  // RoundingModel::deviations
};

// How a right kernel may round. The oracle, the measured tolerance and the residual checks all read the case's model,
// so a promise of the kernel's author changes it here and nowhere else.
//
//   allowed = deviations · σ + result_roundings · u · |expected| + least_error(dtype)
//
// σ is the spread that rounding gives an entry, and u the unit roundoff of the result's dtype.
struct RoundingModel {
  Compute compute = Compute::native;
  // σ comes from only 16 samples, and a tensor may have millions of entries, so the margin is wide. Right kernels of
  // PyTorch, NumPy and LAPACK use up to 0.62 of it.
  double deviations = 8;
  // One rounding stores the result. The rest is for a last scaling or conversion, which no formula shows.
  double result_roundings = 4;
  // The largest residual ratio of a decomposition. LAPACK's own tests stop at 30 to 60.
  double residual_limit = 50;

  bool is_native() const { return compute == Compute::native; }
  // For a node that works on values of `dtype`.
  Arithmetic arithmetic(DType dtype) const;
  // The unit roundoff of the coarsest step where the steps are unknown: the compute type's if one is set, else
  // `native`.
  double coarsest_unit(double native) const;
};

// Kernels compute half types, and mixes of integers and floats, in float32.
constexpr DType native_compute_type(DType dtype) { return is_half(dtype) || !is_float(dtype) ? DType::float32 : dtype; }

// float16's subnormal numbers start at 6e-5 and are in everyday use. Those of the other dtypes may be flushed to zero.
constexpr bool may_flush_subnormals(DType dtype) { return dtype != DType::float16; }

// The error that underflow may cause: the least normal number, or the least subnormal one where those are kept.
double least_error(DType dtype);

}  // namespace opvet

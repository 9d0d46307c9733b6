#include "oracle/rounding_model.hpp"

namespace opvet {

Arithmetic RoundingModel::arithmetic(DType dtype) const {
  DType working = native_compute_type(dtype);
  if (compute == Compute::float16) working = DType::float16;
  if (compute == Compute::bfloat16) working = DType::bfloat16;
  if (compute == Compute::tf32) working = DType::float32;
  return {unit_roundoff(working), least_normal(working), largest_finite(working), compute == Compute::tf32, deviations};
}

double RoundingModel::coarsest_unit(double native) const {
  if (is_native()) return native;
  // TF32 has the 11 bits of float16.
  return unit_roundoff(compute == Compute::bfloat16 ? DType::bfloat16 : DType::float16);
}

double least_error(DType dtype) {
  return least_normal(dtype) * (may_flush_subnormals(dtype) ? 1 : 2 * unit_roundoff(dtype));
}

}  // namespace opvet

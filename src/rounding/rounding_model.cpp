#include "rounding/rounding_model.hpp"

#include <algorithm>

namespace opvet {

Arithmetic RoundingModel::arithmetic(DType dtype) const {
  DType working = native_compute_type(dtype);
  if (compute == Compute::float16) working = DType::float16;
  if (compute == Compute::bfloat16) working = DType::bfloat16;
  if (compute == Compute::tf32) working = DType::float32;
  Arithmetic arithmetic{unit_roundoff(working),
                        least_normal(working),
                        largest_finite(working),
                        compute == Compute::tf32,
                        deviations,
                        outcome,
                        range_limits(working, outcome, true)};
  constexpr double kNegligibleShare = 0x1p-10;  // float32 beside a half type
  arithmetic.is_lower_bound = screened_unit.has_value();
  arithmetic.is_negligible = !arithmetic.tf32 && arithmetic.unit <= kNegligibleShare * screened_unit.value_or(0);
  if (outcome == RangeOutcome::any) return arithmetic;
  arithmetic.largest = std::numeric_limits<double>::infinity();
  if (outcome != RangeOutcome::flushed) arithmetic.tiny *= outcome == RangeOutcome::kept ? 0 : 2 * arithmetic.unit;
  return arithmetic;
}

RangeLimits range_limits(DType dtype, RangeOutcome outcome, bool may_flush) {
  if (outcome == RangeOutcome::any || outcome == RangeOutcome::kept) return {};
  const bool flushes = outcome == RangeOutcome::flushed && may_flush;
  // Half of float64's least subnormal number is no double, so the least itself stands in for it.
  const double half_of_least =
      std::max(least_normal(dtype) * unit_roundoff(dtype), std::numeric_limits<double>::denorm_min());
  return {flushes ? least_normal(dtype) : half_of_least, largest_finite(dtype)};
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

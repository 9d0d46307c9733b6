#include "rounding/rounding_model.hpp"

#include <algorithm>

namespace opvet {
namespace {

// PyTorch's attention on the CPU adds up its gradients in the half type, over blocks of 32 to 512 queries or
// keys. The allowance for rounded operands covers much of that, so two parts more are enough.
constexpr Index kPartsOfAttention = 2;

}  // namespace

double Arithmetic::noise_of_parts(Index terms) const {
  // Right kernels use up to 0.4 of so many roundings for each root of a part, and a missing term needs 4.5 times them.
  constexpr double kRoundingsOfPart = 2;
  if (partial_sums == 0) return 0;
  return kRoundingsOfPart * unit_of_parts * std::sqrt(static_cast<double>(std::min(partial_sums, terms))) / deviations;
}

double Arithmetic::largest_exact_sum() const {
  if (tf32 || partial_sums > 0) return 0;
  return std::min(0.5 / unit, matrix_unit ? std::ldexp(1, matrix_unit->kept_bits) : std::numeric_limits<double>::max());
}

std::optional<DType> half_type_of(Compute compute) {
  if (compute == Compute::float16) return DType::float16;
  return compute == Compute::bfloat16 ? std::optional(DType::bfloat16) : std::nullopt;
}

const Precision& RoundingModel::precision_of(ValueId origin) const {
  const auto found = by_node.find(origin);
  return found == by_node.end() ? precision : found->second;
}

Arithmetic RoundingModel::arithmetic(DType dtype, const Lineage& lineage) const {
  const auto [compute, partial_sums] = precision_of(lineage.origin);
  const DType working =
      compute == Compute::tf32 ? DType::float32 : half_type_of(compute).value_or(native_compute_type(dtype));
  Arithmetic arithmetic{unit_roundoff(working),
                        least_normal(working),
                        largest_finite(working),
                        compute == Compute::tf32,
                        deviations,
                        outcome,
                        range_limits(working, outcome, true)};
  if (units && (lineage.operands || arithmetic.tf32))
    arithmetic.matrix_unit = matrix_unit(*units, lineage.operands.value_or(DType::float32));
  if (lineage.parts) {
    arithmetic.partial_sums = std::max(partial_sums, lineage.adds_blocks ? kPartsOfAttention : 0);
    arithmetic.unit_of_parts = unit_roundoff(*lineage.parts);
  }
  constexpr double kNegligibleShare = 0x1p-10;  // float32 beside a half type
  arithmetic.is_lower_bound = screened_unit.has_value();
  // TF32, partial sums and a short matrix unit make a sum coarser than the compute type, as its exact range shows.
  arithmetic.is_negligible = arithmetic.largest_exact_sum() * kNegligibleShare * screened_unit.value_or(0) >= 0.5;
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
  Compute coarsest = precision.compute;
  for (const auto& [node, own] : by_node) coarsest = std::max(coarsest, own.compute);
  // TF32 has the 11 bits of float16.
  return coarsest == Compute::native ? native : unit_roundoff(half_type_of(coarsest).value_or(DType::float16));
}

double least_error(DType dtype) {
  return least_normal(dtype) * (may_flush_subnormals(dtype) ? 1 : 2 * unit_roundoff(dtype));
}

}  // namespace opvet

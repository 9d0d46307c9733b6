#include "judge/compare/excess.hpp"

#include <algorithm>
#include <cmath>

#include "graph/op.hpp"
#include "judge/verdict/tally.hpp"
#include "rounding/rounding_model.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

// An entry is allowed at least about so many roundings of its terms, in the type that adds them.
constexpr double kRoundingsOfLeastAllowance = 8;

class ExcessSum {
 public:
  ExcessSum(double scale, DType dtype) : scale_(scale), dtype_(dtype) {}

  void add(double actual, double expected, double allowed) {
    if (error_ratio(actual, expected, allowed) <= 1) return;
    const double size = std::fabs(expected);
    const bool has_answer = size <= largest_finite(dtype_);
    excess.is_only_unanswered &= !has_answer && !std::isinf(size);
    excess.is_only_nan_for_infinity &= std::isnan(actual) && std::isinf(size);
    // The first and the last quarter of the exponents.
    const double share = std::log(size) / std::log(size > 1 ? largest_finite(dtype_) : least_normal(dtype_));
    excess.is_only_at_extremes &= size > 0 && std::isfinite(size) && share > 0.75;
    const double error =
        std::isfinite(actual - expected) && is_float(dtype_) ? std::fabs(actual - expected) : kInfinity;
    // Large entries elsewhere excuse nothing, unless the allowed error shows that this one has terms as large.
    const double of_terms =
        allowed - (is_half(dtype_) ? RoundingModel().result_roundings * unit_roundoff(dtype_) * size : 0);
    const double terms =
        is_float(dtype_) ? of_terms / (kRoundingsOfLeastAllowance * unit_roundoff(native_compute_type(dtype_))) : 0;
    const double scale = std::max(size, std::min(scale_, std::max(terms, 1.0)));
    excess.distance = std::max(excess.distance, has_answer ? error / scale : kInfinity);
    excess.share_of_rms = std::max(excess.share_of_rms, has_answer ? (error - allowed) / scale_ : kInfinity);
    for (std::size_t step = 0; step < kExtraSteps; ++step) {
      const double left = has_answer ? kMarginOfExtra * (error - allowed) - extra_at(step) * size : kInfinity;
      if (left <= 0) break;
      excess.abs_beside_rel.at(step) = std::max(excess.abs_beside_rel.at(step), left);
    }
  }

  Excess excess;

 private:
  double scale_;
  DType dtype_;
};

}  // namespace

Excess excess_of(std::span<const Mismatch> mismatches, double scale, DType dtype) {
  ExcessSum sum(scale, dtype);
  for (const Mismatch& entry : mismatches) sum.add(entry.actual, entry.expected, entry.allowed);
  return sum.excess;
}

Excess excess_of(const Tensor& actual, const Tensor& expected, const Tensor& allowed, DType dtype) {
  ExcessSum sum(root_mean_square(expected), dtype);
  for (Index i = 0; i < actual.count(); ++i)
    sum.add(actual.entries<double>()[i], expected.entries<double>()[i], allowed.entries<double>()[i]);
  return sum.excess;
}

double ulp_at(double value, DType dtype) {
  const double size = std::clamp(std::fabs(value), least_normal(dtype), largest_finite(dtype));
  return std::isnan(size) ? 0 : std::ldexp(2 * unit_roundoff(dtype), std::ilogb(size));
}

std::optional<double> worst_ulp(const Tensor& actual, const Tensor& expected, const Tensor& allowed, DType dtype) {
  std::optional<double> worst;
  for (Index i = 0; i < actual.count(); ++i) {
    const double value = expected.entries<double>()[i];
    const double error = std::fabs(actual.entries<double>()[i] - value);
    // A kernel that flushes may do so from a little above the least normal number.
    if (std::fabs(value) < 2 * least_normal(dtype) || !std::isfinite(error + allowed.entries<double>()[i])) continue;
    worst = std::max(worst.value_or(0), error / ulp_at(value, dtype));
  }
  return worst;
}

}  // namespace opvet

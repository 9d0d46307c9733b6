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

// An rms that is further above an entry, its terms and the tensor's small entries comes from entries of another sort,
// such as those that a mask sets to −10⁹. It excuses nothing.
constexpr double kMostRmsPerEntry = 64;
// The small entries are this share of those that are not zero, so a mask may hide most of a tensor.
constexpr double kShareOfSmallEntries = 1.0 / 16;

double small_size_of(const Tensor& values) {
  constexpr Index kMostSamples = 1024;
  std::vector<double> sizes;
  for (Index i = 0; i < values.count(); i += sampling_stride(values.count(), kMostSamples)) {
    const double size = std::fabs(values.entries<double>()[i]);
    if (size > 0 && std::isfinite(size)) sizes.push_back(size);
  }
  return sizes.empty() ? 0 : quantile(std::move(sizes), kShareOfSmallEntries);
}

class ExcessSum {
 public:
  ExcessSum(double scale, double small_size, DType dtype) : scale_(scale), small_size_(small_size), dtype_(dtype) {}

  void add(double actual, double expected, double allowed) {
    if (error_ratio(actual, expected, allowed) <= 1) return;
    const double size = std::fabs(expected);
    const bool has_answer = size <= largest_finite(dtype_);
    excess.is_only_unanswered &= !has_answer && !std::isinf(size);
    excess.is_only_nan_for_infinity &= std::isnan(actual) && std::isinf(size);
    excess.is_only_not_finite &= !std::isfinite(actual);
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
    const bool has_telling_rms = scale_ <= kMostRmsPerEntry * std::max({size, terms, small_size_, 1.0});
    excess.share_of_rms =
        std::max(excess.share_of_rms, has_answer && has_telling_rms ? (error - allowed) / scale_ : kInfinity);
    for (std::size_t step = 0; step < kExtraSteps; ++step) {
      const double left = has_answer ? kMarginOfExtra * (error - allowed) - extra_at(step) * size : kInfinity;
      if (left <= 0) break;
      excess.abs_beside_rel.at(step) = std::max(excess.abs_beside_rel.at(step), left);
    }
  }

  Excess excess;

 private:
  double scale_;
  double small_size_;
  DType dtype_;
};

}  // namespace

Excess excess_of(std::span<const Mismatch> mismatches, double scale, DType dtype) {
  ExcessSum sum(scale, 0, dtype);
  for (const Mismatch& entry : mismatches) sum.add(entry.actual, entry.expected, entry.allowed);
  return sum.excess;
}

Excess excess_of(const Tensor& actual, const Tensor& expected, const Tensor& allowed, DType dtype) {
  ExcessSum sum(root_mean_square(expected), small_size_of(expected), dtype);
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

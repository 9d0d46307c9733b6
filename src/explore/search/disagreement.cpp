#include "explore/search/disagreement.hpp"

#include <algorithm>
#include <cmath>

#include "graph/op.hpp"

namespace opvet::explorer {
namespace {

// An eager reference rounds a few times to its own dtype, and a sum in float32 errs by dozens of its roundings.
constexpr double kRoundingsOfDType = 6;
constexpr double kRoundingsOfSum = 100;
// The scale of an entry is the rms of its row, or of so many entries, so that a small row hides nothing.
constexpr Index kLeastEntriesOfScale = 32;

double rms_of_finite(std::span<const double> values) {
  double squares = 0;
  for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
  return std::sqrt(squares / static_cast<double>(values.size()));
}

}  // namespace

double disagreement(const Tensor& actual, const Tensor& expected, double roundoff) {
  if (!expected) return 0;
  if (actual && !same_shape(actual.shape(), expected.shape())) return kInfinity;
  if (expected.count() == 0 || (actual && actual.same_bits(expected))) return 0;
  const std::vector<double> wanted = expected.values();
  const std::vector<double> got = actual ? actual.values() : std::vector<double>(wanted.size());
  if (is_integral(expected.dtype())) {
    // A difference of 1 is already a suspect. The judge knows whether a code may round the other way.
    double most = 0;
    for (std::size_t i = 0; i < got.size(); ++i) most = std::max(most, 2 * std::fabs(got[i] - wanted[i]));
    return most;
  }
  const double unit = std::max(roundoff, unit_roundoff(expected.dtype()));
  const double share = kRoundingsOfDType * unit + kRoundingsOfSum * std::min(unit, unit_roundoff(DType::float32));
  const double least = kRoundingsOfDType * unit_roundoff(expected.dtype()) * least_normal(expected.dtype());
  const auto run =
      static_cast<std::size_t>(std::max(expected.shape().empty() ? 1 : expected.shape().back(), kLeastEntriesOfScale));
  double most = 0;
  for (std::size_t start = 0; start < wanted.size(); start += run) {
    const std::size_t end = std::min(start + run, wanted.size());
    const std::size_t from = end - std::min(end, run);
    const double scale = rms_of_finite(std::span(wanted).subspan(from, end - from));
    for (std::size_t i = start; i < end; ++i) {
      if (std::isnan(wanted[i]) || got[i] == wanted[i]) continue;
      if (!std::isfinite(got[i]) || std::isinf(wanted[i])) return kInfinity;
      most = std::max(most, std::fabs(got[i] - wanted[i]) / (share * (std::fabs(wanted[i]) + scale) + least));
    }
  }
  return most;
}

}  // namespace opvet::explorer

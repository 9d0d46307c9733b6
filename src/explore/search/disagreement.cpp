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

// A difference of 1 is already a suspect. The judge knows whether a code may round the other way.
double disagreement_of_integers(std::span<const double> got, std::span<const double> wanted) {
  double most = 0;
  for (std::size_t i = 0; i < got.size(); ++i) most = std::max(most, 2 * std::fabs(got[i] - wanted[i]));
  return most;
}

}  // namespace

double disagreement(const Tensor& actual, const Tensor& expected, double roundoff) {
  if (!expected) return 0;
  if (actual && !same_shape(actual.shape(), expected.shape())) return kInfinity;
  if (expected.count() == 0 || (actual && actual.same_bits(expected))) return 0;
  if (is_integral(expected.dtype()))
    return disagreement_of_integers(actual ? actual.values() : std::vector<double>(expected.count()),
                                    expected.values());
  const double unit = std::max(roundoff, unit_roundoff(expected.dtype()));
  const double share = kRoundingsOfDType * unit + kRoundingsOfSum * std::min(unit, unit_roundoff(DType::float32));
  const double least = kRoundingsOfDType * unit_roundoff(expected.dtype()) * least_normal(expected.dtype());
  const Index row = expected.shape().empty() ? 1 : expected.shape().back();
  const Index run = std::min(std::max(row, kLeastEntriesOfScale), expected.count());
  std::vector<double> wanted(run);
  std::vector<double> got(run);
  double most = 0;
  for (Index start = 0; start < expected.count(); start += run) {
    const Index from = std::min(start, expected.count() - run);  // the last run takes its scale from as many entries
    expected.read(from, wanted);
    if (actual) actual.read(from, got);
    const double scale = rms_of_finite(wanted);
    for (Index i = start - from; i < run; ++i) {
      if (std::isnan(wanted[i]) || got[i] == wanted[i]) continue;
      if (!std::isfinite(got[i]) || std::isinf(wanted[i])) return kInfinity;
      most = std::max(most, std::fabs(got[i] - wanted[i]) / (share * (std::fabs(wanted[i]) + scale) + least));
    }
  }
  return most;
}

}  // namespace opvet::explorer

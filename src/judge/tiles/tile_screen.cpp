#include "judge/tiles/tile_screen.hpp"

#include "base/vectorize.hpp"
#include "judge/compare/compare.hpp"
#include "judge/compare/excess.hpp"

namespace opvet {
namespace {

// Each further sample passes fewer entries, and the full model is about as costly as so many.
constexpr int kMostScreenSamples = 8;
// No further sample brings an entry in from so far out.
constexpr double kHopelessRatio = 1e4;

// An undecided entry stays open, since the ends of the range may still decide it.
inline bool passes(double actual, double expected, double allowed) {
  return (std::fabs(actual - expected) <= allowed) & (allowed < kInfinity);
}

OPVET_VECTORIZED Index count_open(const double* actual, const double* expected, const double* allowed, Index count) {
  Index open = 0;
  for (Index i = 0; i < count; ++i) open += passes(actual[i], expected[i], allowed[i]) ? 0 : 1;
  return open;
}

Tensor least_allowance(const Oracle& oracle, const RoundingModel& model, const FixedAllowance& fixed,
                       const TileResult& result) {
  if (fixed.bound) return explicit_allowance(result.expected, *fixed.bound);
  if (oracle.is_unrounded(result.value)) return {DType::float64, result.expected.shape()};
  if (!fixed.max_ulp || !is_float(result.dtype))
    return allowed_error(model, result.expected, oracle.least_deviation(result.value), 1, Estimate::Allowance::likely,
                         result.dtype);
  Tensor allowed = result.expected.clone();
  for (double& entry : allowed.entries<double>()) entry = *fixed.max_ulp * ulp_at(entry, result.dtype);
  return allowed;
}

// Whether another sample may pass all the entries that are left.
bool find_open_entries(TileResult& result) {
  const double* actual = result.actual.entries<double>().data();
  const double* expected = result.expected.entries<double>().data();
  const double* allowed = result.allowed.entries<double>().data();
  result.open.clear();
  if (count_open(actual, expected, allowed, result.actual.count()) == 0) return false;
  bool has_hope = false;
  for (Index i = 0; i < result.actual.count(); ++i) {
    if (passes(actual[i], expected[i], allowed[i]) || (actual[i] == expected[i] && allowed[i] < kInfinity)) continue;
    result.open.push_back(i);
    has_hope |= passes(actual[i], expected[i], kHopelessRatio * allowed[i]);
  }
  return has_hope;
}

// Doubles do not tell wide integers apart.
void open_other_integers(TileResult& result, const Tensor& exact) {
  for (Index i = 0; i < exact.count(); ++i) {
    if (result.integers.entries<Index>()[i] != exact.entries<Index>()[i]) result.open.push_back(i);
  }
}

}  // namespace

void screen_tile(Oracle& oracle, const RoundingModel& model, const FixedAllowance& fixed,
                 std::vector<TileResult>& results) {
  for (int samples = 0;; ++samples) {
    bool wants_sample = false;
    for (TileResult& result : results) {
      if (samples > 0 && result.open.empty()) continue;
      result.expected = oracle.values()[result.value];
      if (oracle.is_unrounded(result.value) && !fixed.bound)
        result.expected = result.expected.cast(result.dtype).cast(DType::float64);
      result.allowed = least_allowance(oracle, model, fixed, result);
      if (!fixed.bound && !fixed.max_ulp) add_share_of_rms(result.allowed, model.leniency.extra_rms, result.rms);
      wants_sample |= find_open_entries(result) || (samples == 0 && !result.open.empty());
      if (result.integers) open_other_integers(result, oracle.rounded_value(result.value));
    }
    if (!wants_sample || fixed.bound || fixed.max_ulp || samples == kMostScreenSamples) return;
    oracle.add_sample();
  }
}

}  // namespace opvet

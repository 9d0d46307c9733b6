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
constexpr Index kEntriesCountedAtOnce = 512;

// An undecided entry stays open, since the ends of the range may still decide it.
inline bool passes(double actual, double expected, double allowed) {
  return (std::fabs(actual - expected) <= allowed) & (allowed < kInfinity);
}

OPVET_VECTORIZED Index count_open(const double* actual, const double* expected, const double* allowed, Index count) {
  Index open = 0;
  for (Index i = 0; i < count; ++i) open += passes(actual[i], expected[i], allowed[i]) ? 0 : 1;
  return open;
}

Tensor allowance_in_ulp(const TileResult& result, double ulp) {
  Tensor allowed = result.expected.clone();
  for (double& entry : allowed.entries<double>()) entry = ulp * ulp_at(entry, result.dtype);
  return allowed;
}

// Sets `expected` and `allowed`. `least_deviation` is absent for a result that is unrounded.
void set_least_allowance(const TileScreen& screen, TileResult& result, const Tensor& exact, Tensor least_deviation) {
  const RoundingModel& model = screen.tiled.model();
  result.expected = result.stored.values ? result.stored.values : exact;
  if (screen.fixed.bound) {
    result.allowed = explicit_allowance(result.expected, *screen.fixed.bound);
    return;
  }
  if (!least_deviation) {
    result.expected = result.expected.cast(result.dtype).cast(DType::float64);
    result.allowed = {DType::float64, exact.shape()};
  } else if (screen.fixed.max_ulp && is_float(result.dtype)) {
    result.allowed = allowance_in_ulp(result, *screen.fixed.max_ulp);
  } else {
    result.allowed =
        allowed_error(model, exact, std::move(least_deviation), 1, Estimate::Allowance::likely, result.dtype);
    if (result.stored.values)
      result.allowed = scaled(result.allowed, 1 + share_of_own_errors(result.stored, result.dtype));
  }
  if (!screen.fixed.max_ulp) add_share_of_rms(result.allowed, model.leniency.extra_rms, result.rms);
}

// Both are lower bounds. An entry that the later one leaves undecided stays so.
OPVET_VECTORIZED void raise_to(std::span<double> later, const double* earlier) {
  for (std::size_t i = 0; i < later.size(); ++i)
    later[i] = (earlier[i] > later[i]) & (earlier[i] < kInfinity) ? earlier[i] : later[i];
}

// Whether another sample may pass all the entries that are left.
bool find_open_entries(TileResult& result) {
  const double* actual = result.actual.entries<double>().data();
  const double* expected = result.expected.entries<double>().data();
  const double* allowed = result.allowed.entries<double>().data();
  result.open.clear();
  bool has_hope = false;
  for (Index first = 0; first < result.actual.count(); first += kEntriesCountedAtOnce) {
    const Index count = std::min(kEntriesCountedAtOnce, result.actual.count() - first);
    if (count_open(actual + first, expected + first, allowed + first, count) == 0) continue;
    for (Index i = first; i < first + count; ++i) {
      if (passes(actual[i], expected[i], allowed[i]) || (actual[i] == expected[i] && allowed[i] < kInfinity)) continue;
      result.open.push_back(i);
      has_hope |= passes(actual[i], expected[i], kHopelessRatio * allowed[i]);
    }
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

bool TileScreen::by_bounds(const BoundedTile& tile, TileResults& results) const {
  const std::optional<std::vector<BoundedValue>>& values = tile.values;
  const auto is_rounded = [&](const TileResult& result) { return (*values)[result.value].is_rounded; };
  if (!values || !std::ranges::all_of(results, is_rounded)) return false;
  for (TileResult& result : results) {
    const BoundedValue& value = (*values)[result.value];
    const bool is_repeated = std::ranges::count(results, result.value, &TileResult::value) > 1;
    set_least_allowance(*this, result, value.exact,
                        is_repeated ? value.least_deviation.clone() : value.least_deviation);
    find_open_entries(result);
  }
  return true;
}

void TileScreen::by_samples(const Tile& tile, TileResults& results,
                            const std::function<bool()>& is_worth_a_sample) const {
  const std::unique_ptr<Oracle> oracle = tiled.screening_oracle(tile);
  const bool has_bounds = static_cast<bool>(results[0].allowed);
  if (has_bounds) oracle->add_sample();
  for (int samples = has_bounds ? 1 : 0;; ++samples) {
    bool has_hope = samples == 0;
    for (TileResult& result : results) {
      if (samples > 0 && result.open.empty()) continue;
      const Tensor earlier = result.allowed;
      set_least_allowance(*this, result, oracle->values()[result.value],
                          oracle->is_unrounded(result.value) ? Tensor() : oracle->least_deviation(result.value));
      if (has_bounds) raise_to(result.allowed.entries<double>(), earlier.entries<double>().data());
      has_hope |= find_open_entries(result);
      const Tensor integers = !result.integers       ? Tensor()
                              : result.stored.values ? result.stored.integers
                                                     : oracle->rounded_value(result.value);
      if (integers) open_other_integers(result, integers);
    }
    if (!has_hope || samples == kMostScreenSamples || !is_worth_a_sample()) return;
    oracle->add_sample();
  }
}

}  // namespace opvet

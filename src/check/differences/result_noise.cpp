#include "check/differences/result_noise.hpp"

#include <algorithm>

#include <cmath>
#include <utility>

#include "check/trial/variables.hpp"
#include "graph/freedom.hpp"
#include "oracle/noise.hpp"

namespace opvet {
namespace {

// A bend of this many roundings is still no feature of the function. It is well above noise that nothing here knows of,
// and far below anything that a step could leap over.
constexpr double kUnseenBendInFloat64 = 0x1p13;
constexpr double kUnseenBendInFloat32 = 0x1p6;

// The relative δ that noise is measured with. It changes the last bits of an entry, and its square is below a rounding.
constexpr double kNoiseStepInFloat64 = 0x1p-40;
constexpr double kNoiseStepInFloat32 = 0x1p-18;
// Each costs two calls. A slot sums many entries, so two are enough for its norm.
constexpr int kNoiseDirections = 2;
// The weights 1, −2, 1 of a second difference multiply the variance of the noise by this.
constexpr double kSecondDifferenceVariance = 6;
// Without an oracle nothing knows of terms that cancel, so each entry gets this many roundings of the tensor's scale.
constexpr double kRoundingsOfCancelledTerms = 8;
// A slot may have too few entries to show its own noise, as where a result moves in stairs. Each then gets at least
// this multiple of the tensor's usual noise.
constexpr double kUsualNoiseInSlot = 2;

}  // namespace

double share_of_value(double value, std::uint64_t salt) {
  return in_few_bits(noise_of_value(value + 0.0, salt));  // the sum turns −0 into 0
}

ResultNoise::ResultNoise(const WideRun& run, double unit)
    : unit_(unit), results_(run.results), usual_(results_.size()) {
  const double tiny = least_normal(run.dtype);
  for (const Tensor& result : results_) {
    Tensor& noise = entries_.emplace_back(DType::float64, result.shape());
    if (!result) continue;
    std::ranges::transform(result.entries<double>(), noise.entries<double>().begin(),
                           [&](double value) { return kRoundingsOfWideResult * unit * std::fabs(value) + tiny; });
  }
}

void ResultNoise::project(std::vector<Projection> projections, Index slot_count) {
  projections_ = std::move(projections);
  norms_.resize(slot_count);
  sum_into_slots();
}

void ResultNoise::sum_into_slots() {
  const double least_feature = (is_float64_unit(unit_) ? kUnseenBendInFloat64 : kUnseenBendInFloat32) * unit_;
  std::vector<long double> squares(norms_.size());
  bends_.assign(norms_.size(), 0);
  for (std::size_t result = 0; result < projections_.size(); ++result) {
    const Projection& projection = projections_[result];
    const double least = projection.slots ? kUsualNoiseInSlot * usual_[result] : 0;
    for (Index i = 0; projection.weights && i < results_[result].count(); ++i) {
      const double weight = std::fabs(projection.weights.entries<double>()[i]);
      if (weight == 0) continue;
      const Index slot = projection.slots ? projection.slots.entries<Index>()[i] : 0;
      const double noise = std::max(entries_[result].entries<double>()[i], least);
      const long double term = static_cast<long double>(weight) * noise;
      squares[slot] += term * term;
      bends_[slot] += weight * std::max(noise, least_feature * std::fabs(results_[result].entries<double>()[i]));
    }
  }
  std::ranges::transform(squares, norms_.begin(), [](long double sum) { return static_cast<double>(std::sqrt(sum)); });
}

// Adds deviations · rms(F(x+δ) − 2F(x) + F(x−δ))/√6, from random δ far below the step.
void ResultNoise::measure(Trial& trial, const WideRun& run) {
  if (std::exchange(is_measured_, true)) return;
  const double size = is_float64_unit(unit_) ? kNoiseStepInFloat64 : kNoiseStepInFloat32;
  for (int direction = 0; direction < kNoiseDirections; ++direction) {
    std::vector<Tensors> sides;
    for (const double sign : {-1.0, 1.0}) {
      // A function of the value, so that ties stay tied and symmetric inputs symmetric.
      const std::uint64_t salt = trial.random.fork(direction).bits();
      std::optional<Tensors> side =
          run.run_moved(trial.inputs().size(), [&](double x) { return x + sign * size * share_of_value(x, salt) * x; });
      if (!side) return;
      if (run.computation.order == 0 && trial.freedom) align_signs(trial.freedom.vectors, *side, results_);
      sides.push_back(std::move(*side));
    }
    for (std::size_t result = 0; result < entries_.size(); ++result) {
      const double scale = results_[result] ? root_mean_square(results_[result]) : 0;

      const double floor = trial.has_oracle() ? 0 : kRoundingsOfCancelledTerms * unit_ * scale;
      for (Index i = 0; i < results_[result].count(); ++i) {
        const auto change = [&](const Tensors& side) {
          return side[result].entries<double>()[i] - results_[result].entries<double>()[i];
        };
        const double noise = trial.spec.rounding.deviations * (change(sides[0]) + change(sides[1])) /
                             std::sqrt(kSecondDifferenceVariance * kNoiseDirections);
        double& entry = entries_[result].entries<double>()[i];
        if (std::isfinite(noise)) entry = std::hypot(entry, noise, floor);
        // Noise larger than the result means that even δ has leapt over a pole.
        if (scale > 0 && std::fabs(noise) > std::max(scale, std::fabs(results_[result].entries<double>()[i])))
          entry = kInfinity;
      }
    }
  }
  if (!trial.has_oracle()) std::ranges::transform(entries_, usual_.begin(), root_mean_square);
  sum_into_slots();
}

void ResultNoise::derive(Trial& trial, const Computation& function) {
  if (std::exchange(is_derived_, true)) return;
  const std::unique_ptr<Estimate> estimate = oracle_estimate(trial, in_dtype(function, DType::float64));
  estimate->complete();
  for (std::size_t result = 0; result < entries_.size(); ++result) {
    const std::span noise = entries_[result].entries<double>();
    const Tensor derived = estimate->allowed(result, Estimate::Allowance::likely);
    std::ranges::transform(noise, derived.entries<double>(), noise.begin(),
                           [](double a, double b) { return std::max(a, b); });
  }
  sum_into_slots();
}

}  // namespace opvet

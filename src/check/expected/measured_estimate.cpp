// The tolerance of a user's own op that has no definition, and so no rounding model: it is measured on kernels.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/expected/case_estimate.hpp"
#include "check/expected/entry_scales.hpp"
#include "check/expected/measured_case.hpp"
#include "check/trial/wide_run.hpp"
#include "oracle/noise.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

// No wider run shows what a float64 kernel loses, so it is taken to lose up to 6 bits.
constexpr double kLeastMeasuredUnit = 0x1p-47;

// Terms that cancel, and sums, err at the scale of the whole tensor. The sum of n terms takes about √n roundings.
constexpr double kRoundingsOfAnyOp = 16;
constexpr double kRoundingsPerRootOfLength = 4;
// A kernel may round a few intermediates to its compute type, and without a baseline to compare with, to its dtype.
constexpr double kRoundedSteps = 4;

// A wide run is of no use as a reference unless it has 10 bits more than the case's dtype.
constexpr double kLeastGainOfWideRun = 1024;
// The wide run's own error, in its roundings, and the most of the allowance that it may count for.
constexpr double kRoundingsOfWideRun = 64;
constexpr double kLargestZeroShare = 0.25;

// Jitter is how much the gap between the kernel and the wide run changes when the inputs move by this share. A fault
// stays much the same then, and rounding errors do not, so jitter is allowed for.
constexpr double kJitterStep = 0x1p-6;
// A kernel may not excuse itself without limit: jitter counts up to this many float32 roundings of the result's scale,
// and of the terms' size.
constexpr double kMostJitterOfScale = 256;
constexpr double kMostJitterOfTerms = 32;

// An intermediate may be this much larger than the result, and so overflow first.
constexpr double kOverflowHeadroom = 256;

// Inputs move by two roundings, so that the move survives its own rounding. These weights bring the effect back to one
// rounding, and to the half that the oracle gives a value stored in a half type.
constexpr double kSampleStepRoundings = 2;
constexpr double kSampleWeight = 0.5;
constexpr double kSampleWeightInHalf = 0.25;

// A smooth result moves by about its allowed error when the inputs move by a few roundings. A decision makes it jump.
constexpr double kAllowancesOfJump = 4;

// A result that changes by so many times its inputs' move may have jumped. It has if a much shorter move changes it
// about as much. That move must stand out of the wide run's own roundings.
constexpr double kLeastGainOfJump = 8;
constexpr double kShorteningOfMove = 64;
constexpr double kLeastRoundingsOfMove = 16;

// Σ (weight · (a − b))² for each entry of each result.
class Squares {
 public:
  void add(const Tensors& a, const Tensors& b, double weight) {
    for (std::size_t result = 0; result < a.size(); ++result) add(a, b, weight, result);
  }

  void add(const Tensors& a, const Tensors& b, double weight, std::size_t result) {
    sums_.resize(a.size());
    if (a[result].count() != b[result].count()) return;
    sums_[result].resize(a[result].count());
    for (Index i = 0; i < a[result].count(); ++i) {
      const long double deviation = weight * (a[result].entries<double>()[i] - b[result].entries<double>()[i]);
      if (std::isfinite(deviation)) sums_[result][i] += deviation * deviation;
    }
  }

  // Zeros where nothing was added.
  Tensor roots(std::size_t result, const Shape& shape) const {
    Tensor roots(DType::float64, shape);
    if (result >= sums_.size() || std::ssize(sums_[result]) != roots.count()) return roots;
    std::ranges::transform(sums_[result], roots.entries<double>().begin(),
                           [](long double sum) { return static_cast<double>(std::sqrt(sum)); });
    return roots;
  }

 private:
  std::vector<std::vector<long double>> sums_;
};

Tensors gaps_between(const Tensors& a, const Tensors& b) {
  Tensors gaps;
  for (std::size_t result = 0; result < a.size(); ++result) {
    Tensor& gap = gaps.emplace_back(DType::float64, a[result].shape());
    if (!a[result] || a[result].count() != b[result].count()) continue;
    std::ranges::transform(a[result].entries<double>(), b[result].entries<double>(), gap.entries<double>().begin(),
                           std::minus());
  }
  return gaps;
}

class MeasuredEstimate final : public Estimate {
 public:
  MeasuredEstimate(Trial& trial, const Computation& computation, const Tensors& actual, const Tensors& stored)
      : computation_(computation),
        model_(trial.spec.rounding),
        moved_(trial.inputs().size()),
        dtype_(coarsest_input(trial)),
        random_(trial.random.fork("noise")),
        gradient_terms_(computation.order > 0 ? size_of_gradient_terms(trial, computation) : 0),
        tested_{&trial.device(), dtype_, computation, as_doubles(actual)} {
    if (trial.has_baseline()) take_baseline(trial);
    if (values_.empty()) take_own(trial, stored);
    may_have_outcomes = wide_ && narrow_;
    if (wide_) wide_unit_ = working_unit(*wide_, moved_, random_.fork("unit"));
    for (std::size_t i = 0; i < values_.size(); ++i) {
      results_.push_back(describe_result(trial, i, actual[i] ? actual[i].dtype() : DType::boolean));
      if (!values_[i]) values_[i] = tested_.results[i];
    }
  }

  Tensor value(std::size_t result) override { return values_[result]; }
  Tensor integers(std::size_t result) override {
    const bool is_wide =
        result < of_baseline_.size() && of_baseline_[result] && is_wide_integer(of_baseline_[result].dtype());
    return is_wide ? of_baseline_[result] : Tensor();
  }
  bool has_value(std::size_t result) const override { return results_[result].has_value; }

  Tensor allowed(std::size_t result, Allowance allowance) override {
    const Tensor& value = values_[result];
    const Result& own = results_[result];
    if (!is_float(own.dtype)) return {DType::float64, value.shape()};
    if (samples_ == 0) refine();
    const Tensor sizes = sizes_of(result);
    const EntryScales scales(sizes);
    const double rms = root_mean_square(value);
    Tensor allowed =
        allowed_error(model_, value, spread_of(result), samples_, allowance, coarser(own.precision, own.dtype));
    const Tensor jitter = jitter_.roots(result, value.shape());
    const double usual_jitter = root_mean_square(jitter);
    const auto longest = longest_sum(computation_.inputs, value);
    const double roundings = kRoundingsOfAnyOp + kRoundingsPerRootOfLength * std::sqrt(longest);
    // The terms of a sum and its largest prefix are each taken to have the tensor's scale.
    const Arithmetic of_sums = model_.arithmetic(own.dtype, {.parts = own.dtype});
    const double parts_share =
        is_half(own.dtype) ? 2 * model_.deviations * of_sums.noise_of_parts(static_cast<Index>(longest)) : 0;
    const double unit = unit_roundoff(own.precision);
    const double float32_unit = unit_roundoff(DType::float32);  // sums run in float32 or wider
    const double step_unit = narrow_ ? own.compute_unit : std::max(own.compute_unit, unit);
    const double floor_share =
        roundings * std::min(own.compute_unit, float32_unit) + kRoundedSteps * step_unit + parts_share;
    // The samples then hold the kernel's own errors, which may excuse no more than half of its digits.
    const bool is_own_noise = !narrow_ && own.wide_unit > unit / kLeastGainOfWideRun;
    const Tensor moves = moves_.roots(result, value.shape());
    for (Index i = 0; i < value.count(); ++i) {
      double& entry = allowed.entries<double>()[i];
      const double size = std::isfinite(value.entries<double>()[i]) ? std::fabs(value.entries<double>()[i]) : 0;
      const double scale = std::min(rms, scales.of(sizes.entries<double>()[i]));
      const double terms = computation_.order > 0 ? gradient_terms_ : std::max(scale, 1.0);
      // A backward kernel may also read its rounded outputs.
      const double most_jitter =
          std::min(unit, float32_unit) * (kMostJitterOfScale * scale + kMostJitterOfTerms * terms) +
          kRoundedSteps * unit * gradient_terms_;
      if (is_own_noise) entry = std::min(entry, std::sqrt(unit) * (size + scale + terms) + least_error(own.precision));
      const double floor =
          floor_share * scale + kRoundedSteps * own.compute_unit * size +
          std::min(model_.deviations * std::max(jitter.entries<double>()[i], usual_jitter), most_jitter);
      entry += floor;
      // Half of the digits, beside what the op's own sensitivity explains.
      const double far = std::sqrt(unit) * (size + scale) + floor + model_.deviations * moves.entries<double>()[i];
      if (may_overflow(result, i, scale) || passes_only_by_gap(result, i, far, entry)) entry = kInfinity;
    }
    return allowed;
  }

  bool refine() override {
    if (samples_ == Oracle::kSamples) return false;
    for (const int target = std::max(2 * samples_, 2); samples_ < target; ++samples_) add_sample();
    return true;
  }

  // The baseline's wide runs on inputs that move by as much as rounding may, and its run in the case's own dtypes.
  Outcomes outcomes(std::size_t result, bool /*follows*/) override {
    if (!may_have_outcomes || !results_[result].has_value) return {};
    complete();
    const auto value_in = [this, result, step = step_of_outcomes(),
                           parted = may_rank_otherwise()
                                        ? values_that_rank_alike(std::span(computation_.inputs).first(moved_))
                                        : std::set<double>()](int number) {
      Random direction = random_.fork("outcome").fork(number);
      const std::uint64_t salt = direction.bits();
      const auto move = [&](double x) {
        return x +
               step * (!std::isnan(x) && parted.contains(x) ? direction.away_from_zero() : noise_of_value(x, salt)) * x;
      };
      const std::optional<Tensors> results =
          number == 0 ? narrow_.value().results : wide_.value().run_moved(moved_, move);
      const bool fits = results && (*results)[result] && (*results)[result].count() == values_[result].count();
      return fits ? (*results)[result] : values_[result];
    };
    return {kFewOutcomes, value_in, [this, result](int) { return allowed(result, Allowance::likely); },
            kAllowancesOfJump};
  }

  // Without samples of the steps, only a half output of finer steps is known to have errors that average out.
  const RoundingModel* model_of_half_steps(std::size_t result) const override {
    const Result& own = results_[result];
    const bool is_known =
        computation_.order == 0 && wide_ && narrow_ && own.has_value && own.wide_unit <= unit_roundoff(DType::float32);
    return is_known && is_half(own.dtype) && own.dtype == own.precision && model_.is_native() ? &model_ : nullptr;
  }

  RightErrors right_errors(std::size_t result, std::span<const Index> entries) override {
    const Tensor& value = values_[result];
    const Tensor& narrow = narrow_.value().results[result];
    RightErrors errors{.rows = value.shape().empty()
                                   ? 1
                                   : static_cast<double>(value.count()) / static_cast<double>(value.shape().back())};
    for (const Index entry : entries) {
      const double error = narrow ? narrow.entries<double>()[entry] - value.entries<double>()[entry] : 0;
      errors.of_half_types.push_back(std::isfinite(error) ? error : 0);
    }
    return errors;
  }

  double zero_share(std::size_t result) const override {
    return std::min(kLargestZeroShare,
                    kRoundingsOfWideRun * results_[result].wide_unit / unit_roundoff(results_[result].precision));
  }

 private:
  // How one result may round.
  struct Result {
    DType dtype;  // the kernel's
    DType precision;
    double wide_unit;
    double compute_unit;
    double step;  // of its samples
    bool has_value;
  };

  // Equal inputs are exactly equal, so a comparison of them has one answer. They may still rank in any order, which
  // shows where the kernel gives other indices than the baseline.
  bool may_rank_otherwise() const {
    for (std::size_t i = 0; i < results_.size(); ++i) {
      const DType dtype = results_[i].dtype;
      if (is_integral(dtype) && dtype != DType::boolean && !tested_.results[i].same_bits(values_[i])) return true;
    }
    return false;
  }

  // A baseline whose integers change with its dtype decides on values that it has rounded to that dtype.
  double step_of_outcomes() const {
    const double unit = std::max(wide_unit_, model_.coarsest_unit(unit_roundoff(native_compute_type(dtype_))));
    const double step = model_.deviations * unit;
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (results_[i].has_value && !is_float(results_[i].dtype) && !narrow_.value().results[i].same_bits(values_[i]))
        return std::max(step, kSampleStepRoundings * unit_roundoff(dtype_));
    }
    return step;
  }

  Result describe_result(Trial& trial, std::size_t i, DType dtype) const {
    const DType precision = precision_of(trial, computation_, dtype);
    double wide_unit = wide_unit_;
    // Other results may be the ones that the wide run rounds to a half type.
    if (wide_ && wide_unit > unit_roundoff(DType::float32) && values_.size() > 1 &&
        !is_rounded_to_half(*wide_, moved_, i, random_.fork("unit"))) {
      wide_unit = unit_roundoff(DType::float32);
    }
    const double baseline_unit = narrow_ ? wide_unit : 0;
    return {dtype,
            precision,
            wide_unit,
            std::max({model_.coarsest_unit(unit_roundoff(native_compute_type(precision))), baseline_unit,
                      kLeastMeasuredUnit}),
            kSampleStepRoundings * std::max(unit_roundoff(precision), baseline_unit),
            static_cast<bool>(values_[i])};
  }

  Tensor spread_of(std::size_t result) const {
    Tensor spread = moves_.roots(result, values_[result].shape());
    const Tensor gaps = gaps_.roots(result, spread.shape());
    std::ranges::transform(spread.entries<double>(), gaps.entries<double>(), spread.entries<double>().begin(),
                           [](double move, double gap) { return std::hypot(move, gap); });
    return spread;
  }

  // Of each entry, or of its terms where those have cancelled: an error of one rounding in them is what the samples
  // show.
  Tensor sizes_of(std::size_t result) const {
    Tensor sizes = spread_of(result);
    const double roundings = results_[result].step / kSampleStepRoundings * std::sqrt(samples_);
    std::ranges::transform(sizes.entries<double>(), values_[result].entries<double>(), sizes.entries<double>().begin(),
                           [&](double root, double value) { return std::fmax(root / roundings, std::fabs(value)); });
    return sizes;
  }

  void take_baseline(Trial& trial) {
    Device& baseline = *trial.setting.baseline.device;
    wide_ = run_widest(baseline, computation_, dtype_);
    try {
      of_baseline_ = trial.run_baseline(computation_);
      narrow_ = WideRun{&baseline, dtype_, computation_, as_doubles(of_baseline_)};
    } catch (const DeviceFailure& failure) {
      // A baseline without a gradient leaves the differences to decide.
      if (!wide_ && (computation_.order == 0 || failure.fault != Fault::unsupported)) throw;
      narrow_ = wide_;
    }
    if (!narrow_) return;
    values_ = (wide_ ? wide_ : narrow_)->results;
    source = fmt::format("baseline {}, {}", trial.setting.baseline.name, name_of((wide_ ? wide_ : narrow_)->dtype));
    origin = Origin::baseline;
    if (wide_) return;
    // The baseline has no wider run to compare its narrow one with, so the kernel's own runs show what rounding does.
    narrow_.reset();
    wide_ = run_widest(trial.device(), computation_, dtype_);
  }

  void take_own(Trial& trial, const Tensors& stored) {
    wide_ = run_widest(trial.device(), computation_, dtype_);
    const bool is_wider = wide_ && wide_->dtype != dtype_;
    values_ = is_wider ? wide_->results : tested_.results;
    for (std::size_t i = 0; i < stored.size(); ++i) {
      if (!stored[i] || stored[i].count() != tested_.results[i].count()) continue;
      values_[i] = stored[i].cast(DType::float64).reshaped(tested_.results[i].shape());
    }
    if (is_wider && computation_.order > 0 && stored.empty()) {
      origin = Origin::own_kernel;
      source = fmt::format("its own kernel in {}", name_of(wide_->dtype));
    }
  }

  // Whether the kernel's entry is not finite for a good reason: it is near the limit, or the baseline overflows too.
  bool may_overflow(std::size_t result, Index entry, double scale) const {
    const auto is_lost = [&](const WideRun& run) {
      return entry < run.results[result].count() && !std::isfinite(run.results[result].entries<double>()[entry]);
    };
    if (!is_lost(tested_)) return false;
    const double size = std::fabs(values_[result].entries<double>()[entry]);
    if (std::isfinite(size) && narrow_ && is_lost(*narrow_)) return true;
    const double largest = largest_finite(native_compute_type(results_[result].precision));
    // A gradient that is infinite only by the kernel's own word is left to finite differences.
    const bool is_own_word = computation_.order > 0 && (origin != Origin::baseline || !results_[result].has_value);
    return std::isinf(size) ? !is_own_word && std::ranges::none_of(computation_.inputs, has_non_finite)
                            : std::max(size, scale) > largest / kOverflowHeadroom;
  }

  // A baseline that is far off in the case's dtype allows the kernel several times as much. An entry that is as far
  // from both of its runs may be a right kernel's or a wrong one's.
  bool passes_only_by_gap(std::size_t result, Index entry, double far, double allowed) const {
    if (allowed <= far || !narrow_ ||
        entry >= std::min(tested_.results[result].count(), narrow_->results[result].count()))
      return false;
    const double actual = tested_.results[result].entries<double>()[entry];
    const double error = std::fabs(actual - values_[result].entries<double>()[entry]);
    return far < error && error <= allowed &&
           std::fabs(actual - narrow_->results[result].entries<double>()[entry]) > far;
  }

  // Every run of one sample gets the same moves.
  std::optional<Tensors> run_moved(const WideRun& run, double step, DType dtype) const {
    Random direction = random_.fork(samples_);
    return run.run_moved(moved_, [&](double x) { return round_to(dtype, x + step * direction.away_from_zero() * x); });
  }

  // A move that parts a tie, or crosses a threshold, changes a result by as much however short it is. That is another
  // outcome and no rounding error, so such an entry of the sample gets its unmoved value.
  std::optional<Tensors> without_jumps(std::optional<Tensors> sample, double step) const {
    if (!sample || !may_have_outcomes || step / kShorteningOfMove < kLeastRoundingsOfMove * wide_unit_) return sample;
    std::optional<Tensors> near;
    for (std::size_t result = 0; result < sample->size(); ++result) {
      const Tensor& unmoved = wide_.value().results[result];
      if (!unmoved) continue;
      const double scale = root_mean_square(unmoved);
      Tensor& moved = (*sample)[result] = (*sample)[result].clone();
      for (Index i = 0; i < unmoved.count(); ++i) {
        const double value = unmoved.entries<double>()[i];
        const double change = std::fabs(moved.entries<double>()[i] - value);
        if (!(change > kLeastGainOfJump * step * (std::fabs(value) + scale))) continue;
        if (!near) near = run_moved(wide_.value(), step / kShorteningOfMove, DType::float64);
        if (!near) return sample;
        if (2 * std::fabs((*near)[result].entries<double>()[i] - value) > change) moved.entries<double>()[i] = value;
      }
    }
    return sample;
  }

  // Moves each input by about one rounding. The change of the wide results shows how sensitive the op is. The gap
  // between the baseline's narrow and wide results shows how much it rounds inside.
  void add_sample() {
    const double step = kSampleStepRoundings * std::max(unit_roundoff(dtype_), narrow_ ? wide_unit_ : 0);
    const std::optional<Tensors> wide = wide_ ? run_moved(*wide_, step, dtype_) : std::nullopt;
    if (!wide) return;
    // A finer result gets a run of its own, with moves that only the wide dtype can hold.
    std::map<std::pair<double, DType>, std::optional<Tensors>> moved{{{step, dtype_}, without_jumps(wide, step)}};
    for (std::size_t i = 0; i < results_.size(); ++i) {
      const Result& own = results_[i];
      const auto [found, is_new] = moved.try_emplace({own.step, own.precision});
      if (is_new) found->second = without_jumps(run_moved(*wide_, own.step, own.precision), own.step);
      if (const std::optional<Tensors>& sample = found->second)
        moves_.add(*sample, wide_->results, is_half(own.precision) ? kSampleWeightInHalf : kSampleWeight, i);
    }
    if (narrow_ && narrow_->dtype != wide_->dtype) {
      if (const std::optional<Tensors> narrow = run_moved(*narrow_, step, dtype_)) gaps_.add(*narrow, *wide, 1);
    }
    if (samples_ >= 2 && (narrow_ || wide_->dtype != dtype_)) add_jitter();
  }

  void add_jitter() {
    const std::optional<Tensors> tested = run_moved(tested_, kJitterStep, dtype_);
    const std::optional<Tensors> wide = tested ? run_moved(*wide_, kJitterStep, dtype_) : std::nullopt;
    if (!wide) return;
    Tensors gaps = gaps_between(*tested, *wide);
    // The difference of two gaps has twice the variance of one.
    if (!last_gaps_.empty()) jitter_.add(gaps, last_gaps_, std::sqrt(0.5 / Oracle::kSamples));
    last_gaps_ = std::move(gaps);
  }

  Computation computation_;
  RoundingModel model_;
  std::size_t moved_;  // the case's own inputs come first
  DType dtype_;        // the coarsest of the case
  Random random_;
  double gradient_terms_;  // 0 for outputs
  WideRun tested_;
  std::optional<WideRun> wide_;
  std::optional<WideRun> narrow_;  // the baseline in the case's own dtypes
  Tensors of_baseline_;            // the results of that, as it gave them

  double wide_unit_ = unit_roundoff(DType::float64);
  Tensors values_;
  std::vector<Result> results_;
  Squares moves_;  // of the wide results, when the inputs move
  Squares gaps_;   // between the narrow and the wide results
  Squares jitter_;
  Tensors last_gaps_;
  int samples_ = 0;
};

}  // namespace

std::unique_ptr<Estimate> measured_estimate(Trial& trial, const Computation& computation, const Tensors& actual,
                                            const Tensors& stored) {
  return std::make_unique<MeasuredEstimate>(trial, computation, actual, stored);
}

}  // namespace opvet

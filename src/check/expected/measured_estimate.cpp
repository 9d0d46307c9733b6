// The tolerance of a user's own op that has no definition, and so no rounding model: it is measured on kernels.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/expected/estimate.hpp"
#include "check/trial/wide_run.hpp"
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

// An estimate of the longest sum in a kernel: its longest axis, or the entries that it folds into one.
double longest_sum(const Tensors& inputs, const Tensor& result) {
  Index longest = 1;
  for (const Tensor& input : inputs) {
    for (const Index size : input.shape()) longest = std::max(longest, size);
    longest = std::max(longest, input.count() / std::max<Index>(result.count(), 1));
  }
  return static_cast<double>(longest);
}

// The size that terms may have before they cancel to a small result.
double size_of_terms(Trial& trial, const Computation& computation) {
  double size = 1;
  for (const Tensor& output : trial.outputs()) size = std::max(size, root_mean_square(output));
  double cotangents = computation.order == 0 ? 1 : 0;
  for (const Tensor& cotangent : std::span(computation.inputs).subspan(trial.inputs().size())) {
    cotangents = std::max(cotangents, root_mean_square(cotangent));
  }
  return size * cotangents;
}

// Σ (weight · (a − b))² for each entry of each result.
class Squares {
 public:
  void add(const Tensors& a, const Tensors& b, double weight) {
    sums_.resize(a.size());
    for (std::size_t result = 0; result < a.size(); ++result) {
      if (a[result].count() != b[result].count()) continue;
      sums_[result].resize(a[result].count());
      for (Index i = 0; i < a[result].count(); ++i) {
        const long double deviation = weight * (a[result].entries<double>()[i] - b[result].entries<double>()[i]);
        if (std::isfinite(deviation)) sums_[result][i] += deviation * deviation;
      }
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
        dtype_(trial.spec.dtype),
        random_(trial.random.fork("noise")),
        terms_(size_of_terms(trial, computation)),
        tested_{&trial.device(), dtype_, computation, as_doubles(actual)} {
    for (const Tensor& input : trial.inputs()) {
      if (is_float(input.dtype()) && (!is_float(dtype_) || unit_roundoff(input.dtype()) > unit_roundoff(dtype_))) {
        dtype_ = input.dtype();
      }
    }
    if (!is_float(dtype_)) dtype_ = DType::float32;
    if (trial.has_baseline()) take_baseline(trial);
    if (values_.empty()) take_own(trial, stored);
    unit_ = model_.coarsest_unit(unit_roundoff(native_compute_type(dtype_)));
    if (wide_) wide_unit_ = working_unit(*wide_, moved_, random_.fork("unit"));
    if (narrow_) unit_ = std::max(unit_, wide_unit_);
    unit_ = std::max(unit_, kLeastMeasuredUnit);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (!values_[i]) values_[i] = tested_.results[i];  // a gradient that the baseline lacks
      dtypes_.push_back(actual[i] ? actual[i].dtype() : DType::boolean);
    }
  }

  Tensor value(std::size_t result) override { return values_[result]; }

  Tensor allowed(std::size_t result, Allowance allowance) override {
    const Tensor& value = values_[result];
    if (!is_float(dtypes_[result])) return {DType::float64, value.shape()};
    if (samples_ == 0) refine();
    Tensor allowed = allowed_error(model_, value, squares_.roots(result, value.shape()), samples_, allowance,
                                   unit_roundoff(dtypes_[result]) > unit_roundoff(dtype_) ? dtypes_[result] : dtype_);
    const Tensor jitter = jitter_.roots(result, value.shape());
    const double usual_jitter = root_mean_square(jitter);
    const double scale = root_mean_square(value);
    const double roundings =
        kRoundingsOfAnyOp + kRoundingsPerRootOfLength * std::sqrt(longest_sum(computation_.inputs, value));
    const double unit = unit_roundoff(dtype_);
    const double float32_unit = unit_roundoff(DType::float32);  // sums run in float32 or wider
    const double step_unit = narrow_ ? unit_ : std::max(unit_, unit);
    const double floor = scale * (roundings * std::min(unit_, float32_unit) + kRoundedSteps * step_unit);
    // The samples then hold the kernel's own errors, which may excuse no more than half of its digits.
    const bool is_own_noise = !narrow_ && wide_unit_ > unit / kLeastGainOfWideRun;
    // A backward kernel may also read its rounded outputs.
    const double most_jitter =
        std::min(unit, float32_unit) * (kMostJitterOfScale * scale + kMostJitterOfTerms * terms_) +
        (computation_.order > 0 ? kRoundedSteps * unit * terms_ : 0);
    for (Index i = 0; i < value.count(); ++i) {
      double& entry = allowed.entries<double>()[i];
      const double size = std::isfinite(value.entries<double>()[i]) ? std::fabs(value.entries<double>()[i]) : 0;
      if (is_own_noise) entry = std::min(entry, std::sqrt(unit) * (size + scale + terms_) + least_error(dtype_));
      entry += floor + kRoundedSteps * unit_ * size +
               std::min(model_.deviations * std::max(jitter.entries<double>()[i], usual_jitter), most_jitter);
      if (may_overflow(result, i, scale)) entry = kInfinity;
    }
    return allowed;
  }

  bool refine() override {
    if (samples_ == Oracle::kSamples) return false;
    for (const int target = std::max(2 * samples_, 2); samples_ < target; ++samples_) add_sample();
    return true;
  }

  double zero_share(std::size_t /*result*/) const override {
    return std::min(kLargestZeroShare, kRoundingsOfWideRun * wide_unit_ / unit_roundoff(dtype_));
  }

 private:
  void take_baseline(Trial& trial) {
    Device& baseline = *trial.setting.baseline.device;
    wide_ = run_widest(baseline, computation_, dtype_);
    try {
      narrow_ = WideRun{&baseline, dtype_, computation_, as_doubles(trial.run_baseline(computation_))};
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
    const double largest = largest_finite(native_compute_type(dtype_));
    return std::isinf(size) ? std::ranges::none_of(computation_.inputs, has_non_finite)
                            : std::max(size, scale) > largest / kOverflowHeadroom;
  }

  // Every run of one sample gets the same moves.
  std::optional<Tensors> run_moved(const WideRun& run, double step) const {
    Random direction = random_.fork(samples_);

    return run.run_moved(moved_, [&](double x) { return round_to(dtype_, x + step * direction.away_from_zero() * x); });
  }

  // Moves each input by about one rounding. The change of the wide results shows how sensitive the op is. The gap
  // between the baseline's narrow and wide results shows how much it rounds inside.
  void add_sample() {
    const double step = kSampleStepRoundings * std::max(unit_roundoff(dtype_), narrow_ ? wide_unit_ : 0);
    const std::optional<Tensors> wide = wide_ ? run_moved(*wide_, step) : std::nullopt;
    if (!wide) return;
    squares_.add(*wide, wide_->results, is_half(dtype_) ? kSampleWeightInHalf : kSampleWeight);
    if (narrow_ && narrow_->dtype != wide_->dtype) {
      if (const std::optional<Tensors> narrow = run_moved(*narrow_, step)) squares_.add(*narrow, *wide, 1);
    }
    if (samples_ >= 2 && (narrow_ || wide_->dtype != dtype_)) add_jitter();
  }

  void add_jitter() {
    const std::optional<Tensors> tested = run_moved(tested_, kJitterStep);
    const std::optional<Tensors> wide = tested ? run_moved(*wide_, kJitterStep) : std::nullopt;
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
  double terms_;
  WideRun tested_;
  std::optional<WideRun> wide_;
  std::optional<WideRun> narrow_;  // the baseline in the case's own dtypes
  double unit_ = 0;                // of the compute type
  double wide_unit_ = unit_roundoff(DType::float64);
  Tensors values_;
  std::vector<DType> dtypes_;  // of the kernel's results
  Squares squares_;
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

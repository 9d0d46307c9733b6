// The tolerance of a user's own op that has no definition, and so no rounding model: it is measured on kernels.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/expected/estimate.hpp"
#include "check/trial/wide_run.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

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
    unit_ = std::max(unit_, 0x1p-47);  // no wider run shows what float64 loses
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
    // Sums and cancelled terms err at the scale of the whole tensor. Without a baseline, so may half-type steps.
    const double roundings = 16 + 4 * std::sqrt(longest_sum(computation_.inputs, value));
    const double unit = unit_roundoff(dtype_);
    const double floor = scale * (roundings * std::min(unit_, 0x1p-24) + 4 * (narrow_ ? unit_ : std::max(unit_, unit)));
    // A kernel may not excuse itself without limit.
    const bool is_own_noise = !narrow_ && wide_unit_ > unit / 1024;
    // A backward kernel may also read its rounded outputs.
    const double most_jitter =
        std::min(unit, 0x1p-24) * (256 * scale + 32 * terms_) + (computation_.order > 0 ? 4 * unit * terms_ : 0);
    for (Index i = 0; i < value.count(); ++i) {
      double& entry = allowed.entries<double>()[i];
      const double size = std::isfinite(value.entries<double>()[i]) ? std::fabs(value.entries<double>()[i]) : 0;
      if (is_own_noise) entry = std::min(entry, std::sqrt(unit) * (size + scale + terms_) + least_error(dtype_));
      entry +=
          floor + 4 * unit_ * size + std::min(8 * std::max(jitter.entries<double>()[i], usual_jitter), most_jitter);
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
    return std::min(0.25, 64 * wide_unit_ / unit_roundoff(dtype_));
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
    is_from_baseline = true;
    if (wide_) return;
    // With no wider run it has no gap to show, and the kernel's own runs tell what rounding does.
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
      source = fmt::format("its own kernel in {}", name_of(wide_->dtype));
    }
  }

  // The kernel's entry is not finite, and its size or the baseline's narrow run shows why.
  bool may_overflow(std::size_t result, Index entry, double scale) const {
    const auto is_lost = [&](const WideRun& run) {
      return entry < run.results[result].count() && !std::isfinite(run.results[result].entries<double>()[entry]);
    };
    if (!is_lost(tested_)) return false;
    const double size = std::fabs(values_[result].entries<double>()[entry]);
    if (std::isfinite(size) && narrow_ && is_lost(*narrow_)) return true;
    const double largest = largest_finite(is_half(dtype_) ? DType::float32 : dtype_);
    return std::isinf(size) ? std::ranges::none_of(computation_.inputs, has_non_finite)
                            : std::max(size, scale) > largest / 256;
  }

  // The same for each run of one sample.
  std::optional<Tensors> run_moved(const WideRun& run, double step) const {
    Random direction = random_.fork(samples_);

    return run.run_moved(moved_, [&](double x) { return round_to(dtype_, x + step * direction.away_from_zero() * x); });
  }

  // Moves each input by about one rounding. The wide results show what that does, and the narrow ones their own gap.
  void add_sample() {
    const double step = 2 * std::max(unit_roundoff(dtype_), narrow_ ? wide_unit_ : 0);
    const std::optional<Tensors> wide = wide_ ? run_moved(*wide_, step) : std::nullopt;
    if (!wide) return;
    squares_.add(*wide, wide_->results, is_half(dtype_) ? 0.25 : 0.5);
    if (narrow_ && narrow_->dtype != wide_->dtype) {
      if (const std::optional<Tensors> narrow = run_moved(*narrow_, step)) squares_.add(*narrow, *wide, 1);
    }
    if (samples_ >= 2 && (narrow_ || wide_->dtype != dtype_)) add_jitter();
  }

  // A fault stays much the same as the inputs move by 1%, and the kernel's rounding errors do not.
  void add_jitter() {
    const std::optional<Tensors> tested = run_moved(tested_, 0x1p-6);
    const std::optional<Tensors> wide = tested ? run_moved(*wide_, 0x1p-6) : std::nullopt;
    if (!wide) return;
    Tensors gaps = gaps_between(*tested, *wide);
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
  std::optional<WideRun> narrow_;  // only of a baseline
  double unit_ = 0;                // of the compute type
  double wide_unit_ = 0x1p-53;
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

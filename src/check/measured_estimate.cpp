// The tolerance of a user's own op that has no definition, and so no rounding model: it is measured on a kernel.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/estimate.hpp"
#include "check/wide_run.hpp"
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

class MeasuredEstimate final : public Estimate {
 public:
  MeasuredEstimate(Trial& trial, const Question& question, const Tensors& actual, const Tensors& stored)
      : question_(question),
        moved_(trial.inputs().size()),
        dtype_(trial.spec.dtype),
        random_(trial.random.fork("noise")) {
    for (const Tensor& input : trial.inputs()) {
      if (is_float(input.dtype()) && (!is_float(dtype_) || unit_roundoff(input.dtype()) > unit_roundoff(dtype_)))
        dtype_ = input.dtype();
    }
    if (trial.has_baseline()) take_baseline(trial);
    if (values_.empty()) take_own(trial, actual, stored);
    const DType compute = trial.spec.compute == Compute::bfloat16 ? DType::bfloat16 : DType::float16;
    unit_ = trial.spec.compute == Compute::native ? std::min(unit_roundoff(dtype_), 0x1p-24) : unit_roundoff(compute);
    if (wide_) wide_unit_ = working_unit(*wide_, moved_, random_.fork("unit"));
    if (narrow_) unit_ = std::max(unit_, wide_unit_);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (!values_[i] && actual[i]) values_[i] = actual[i].cast(DType::float64);  // a gradient that the baseline lacks
      squares_.emplace_back(values_[i].count());
      is_float_.push_back(actual[i] && is_float(actual[i].dtype()));
      scales_.push_back(values_[i] ? root_mean_square(values_[i]) : 0);
    }
  }

  Tensor value(std::size_t result) override { return values_[result]; }

  Tensor allowed(std::size_t result, Allowance allowance) override {
    const Tensor& value = values_[result];
    Tensor spread(DType::float64, value.shape());
    if (!is_float_[result]) return spread;
    if (samples_ == 0) refine();
    // Sums and cancelled terms err at the scale of the whole tensor. Without a baseline, so may half-type steps.
    const double roundings = 16 + 4 * std::sqrt(longest_sum(question_.inputs, value));
    const double floor = scales_[result] * (roundings * std::min(unit_, 0x1p-24) +
                                            4 * (narrow_ ? unit_ : std::max(unit_, unit_roundoff(dtype_))));
    for (Index i = 0; i < value.count(); ++i)
      spread.entries<double>()[i] = static_cast<double>(std::sqrt(squares_[result][i]));
    Tensor allowed = allowed_error(value, spread, samples_, allowance, dtype_);
    for (Index i = 0; i < value.count(); ++i) {
      double& entry = allowed.entries<double>()[i];
      // A kernel may not excuse itself without limit.
      const double size = std::isfinite(value.entries<double>()[i]) ? std::fabs(value.entries<double>()[i]) : 0;
      if (!narrow_)
        entry = std::min(entry, 256 * unit_roundoff(dtype_) * (size + scales_[result]) + least_error(dtype_));
      entry += floor + 4 * unit_ * size;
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
    wide_ = run_widest(baseline, question_, dtype_);
    try {
      narrow_ = WideRun{&baseline, dtype_, question_, as_doubles(trial.ask_baseline(question_))};
    } catch (const DeviceFailure& failure) {
      // A baseline without a gradient leaves the differences to decide.
      if (!wide_ && (question_.order == 0 || failure.fault != Fault::unsupported)) throw;
      narrow_ = wide_;
    }
    if (!narrow_) return;
    values_ = (wide_ ? wide_ : narrow_)->results;
    source = fmt::format("baseline {}, {}", trial.setting.baseline.name, name_of((wide_ ? wide_ : narrow_)->dtype));
    is_from_baseline = true;
    if (wide_) return;
    narrow_.reset();  // with no wider run, it has no gap to show
  }

  void take_own(Trial& trial, const Tensors& actual, const Tensors& stored) {
    wide_ = run_widest(trial.device(), question_, dtype_);
    const bool is_wider = wide_ && wide_->dtype != dtype_;
    values_ = is_wider ? wide_->results : as_doubles(actual);
    for (std::size_t i = 0; i < stored.size(); ++i) {
      if (stored[i] && stored[i].count() == actual[i].count())
        values_[i] = stored[i].cast(DType::float64).reshaped(actual[i].shape());
    }
    if (is_wider && question_.order > 0 && stored.empty())
      source = fmt::format("its own kernel in {}", name_of(wide_->dtype));
  }

  // Moves each input by about one rounding. The wide results show what that does, and the narrow ones their own gap.
  void add_sample() {
    if (!wide_) return;
    const auto moved_run = [&](const WideRun& run) {
      Random direction = random_.fork(samples_);
      const double step = 2 * std::max(unit_roundoff(dtype_), narrow_ ? wide_unit_ : 0);
      return run.run_moved(moved_,
                           [&](double x) { return round_to(dtype_, x + step * direction.away_from_zero() * x); });
    };
    const std::optional<Tensors> wide = moved_run(*wide_);
    if (!wide) return;
    add_squares(*wide, wide_->results, is_half(dtype_) ? 0.25 : 0.5);
    if (!narrow_ || narrow_->dtype == wide_->dtype) return;
    if (const std::optional<Tensors> narrow = moved_run(*narrow_)) add_squares(*narrow, *wide, 1);
  }

  void add_squares(const Tensors& a, const Tensors& b, double weight) {
    for (std::size_t result = 0; result < squares_.size(); ++result) {
      if (a[result].count() != std::ssize(squares_[result]) || b[result].count() != a[result].count()) continue;
      for (Index i = 0; i < a[result].count(); ++i) {
        const long double deviation = weight * (a[result].entries<double>()[i] - b[result].entries<double>()[i]);
        if (std::isfinite(deviation)) squares_[result][i] += deviation * deviation;
      }
    }
  }

  Question question_;
  std::size_t moved_;  // the case's own inputs come first
  DType dtype_;        // the coarsest of the case
  Random random_;
  std::optional<WideRun> wide_;
  std::optional<WideRun> narrow_;  // only of a baseline
  double unit_ = 0;                // of the compute type
  double wide_unit_ = 0x1p-53;
  Tensors values_;
  std::vector<bool> is_float_;
  std::vector<double> scales_;
  std::vector<std::vector<long double>> squares_;
  int samples_ = 0;
};

}  // namespace

std::unique_ptr<Estimate> measured_estimate(Trial& trial, const Question& question, const Tensors& actual,
                                            const Tensors& stored) {
  return std::make_unique<MeasuredEstimate>(trial, question, actual, stored);
}

}  // namespace opvet

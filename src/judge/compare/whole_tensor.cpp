#include "judge/compare/whole_tensor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "judge/compare/excess.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

// In fewer entries, errors do not average out.
constexpr std::size_t kLeastEntries = 32;
// Of a statistic over the samples. A tensor has three statistics and not millions, so this is less than for an entry.
constexpr double kDeviationsOfTrend = 6;
// A truncated result is 0.72 roundings too small, and a scale that was rounded to the result's type is off by up to 1.
constexpr double kRoundingsOfGain = 2;
// What is left beside the gain: four roundings that no formula shows have an rms of 0.85.
constexpr double kRoundingsOfRms = 1.25;
// A kernel may round a row's statistic where its formula rounds each entry. One rounding reaches 2σ of its noise.
constexpr double kDeviationsOfRow = 3;
// A kernel's rounding errors have 0.8 of the rms of the samples' noise. It may also round twice where they do once.
constexpr double kMarginOfRms = 2;
// A library function of float32 may be off by some roundings, all to one side.
constexpr double kLeastUnit = 0x1p-17;

// Each in the unit in which a message gives it.
using Statistics = std::array<double, kTrendNames.size()>;
constexpr auto kGain = static_cast<std::size_t>(Trend::gain);
constexpr auto kBias = static_cast<std::size_t>(Trend::bias);
constexpr auto kRms = static_cast<std::size_t>(Trend::rms);

// Least squares, in which an entry counts less the more it may be off. The median keeps tiny entries from ruling.
class WeightedFit {
 public:
  explicit WeightedFit(const PassedEntries& entries) : scale_(quantile(entries.allowed, 0.5)) {
    for (std::size_t i = 0; i < entries.allowed.size(); ++i) {
      const double weight = weights_.emplace_back(1 / (entries.allowed[i] / scale_ + 1));
      const double value = values_.emplace_back(weighted(i, entries.expected[i]));
      squared_weights_ += weight * weight;
      squared_values_ += value * value;
    }
  }

  bool has_values() const { return squared_values_ > 0 && std::isfinite(squared_values_); }

  // The gain and the rms are shares of the values, and the rms is that beside the gain.
  Statistics of(std::span<const double> errors) const {
    const auto [along, total, squares] = sums_of(errors, std::identity());
    const double gain = along / squared_values_;
    return {gain, scale_ * total / squared_weights_, std::sqrt(std::max(squares / squared_values_ - gain * gain, 0.0))};
  }

  // If errors of these sizes all fall the worst way.
  Statistics most_of(std::span<const double> errors) const {
    const auto [along, total, squares] = sums_of(errors, [](double x) { return std::fabs(x); });
    return {along / squared_values_, scale_ * total / squared_weights_, std::sqrt(squares / squared_values_)};
  }

  // The σ of the gain and of the bias, and the rms, for independent errors that have these σ.
  Statistics of_independent(std::span<const double> deviations) const {
    const auto [along, total, squares] = sums_of(deviations, [](double x) { return x * x; });
    return {std::sqrt(along) / squared_values_, scale_ * std::sqrt(total) / squared_weights_,
            std::sqrt(squares / squared_values_)};
  }

  // 1/√(the number of different values), each counted by its weight.
  double sameness(std::span<const double> expected) const {
    std::map<double, double> shares;
    for (std::size_t i = 0; i < expected.size(); ++i)
      shares[std::fabs(expected[i])] += values_[i] * values_[i] / squared_values_;
    double squares = 0;
    for (const auto& [value, share] : shares) squares += share * share;
    return std::sqrt(squares);
  }

 private:
  double weighted(std::size_t i, double value) const { return value / scale_ * weights_[i]; }

  template <class Map>
  std::array<double, 3> sums_of(std::span<const double> errors, Map map) const {
    std::array<double, 3> sums{};
    for (std::size_t i = 0; i < errors.size(); ++i) {
      const double error = weighted(i, errors[i]);
      sums[0] += map(error * values_[i]);
      sums[1] += map(error * weights_[i]);
      sums[2] += error * error;
    }
    return sums;
  }

  double scale_;
  std::vector<double> weights_;
  std::vector<double> values_;
  double squared_weights_ = 0;
  double squared_values_ = 0;
};

class TrendTest {
 public:
  TrendTest(const PassedEntries& entries, const TrendSetting& setting)
      : entries_(entries),
        setting_(setting),
        fit_(entries),
        unit_(std::max(unit_roundoff(setting.dtype), kLeastUnit)) {}

  void judge(CheckResult& verdict) {
    if (!fit_.has_values()) return;
    take_errors();
    if (worst_ratio() <= 1) return;
    add_limits_of(setting_.right_errors());
    if (worst_ratio() <= 1) return;
    // A gain is the plainest to read, and for values of one sign it is a bias too.
    const std::size_t worst = ratio(kGain) > std::max(1.0, worst_ratio() / 2) ? kGain : ratio(kBias) > 1 ? kBias : kRms;
    verdict.status = Status::failed;
    verdict.trend = static_cast<Trend>(worst);
    verdict.ratio = ratio(worst);
    verdict.message = "each entry is within its allowed error, but " + describe(worst);
    const Shape shape{std::ssize(entries_.actual)};
    verdict.excess = excess_of(Tensor::from_values(DType::float64, shape, entries_.actual),
                               Tensor::from_values(DType::float64, shape, entries_.expected),
                               Tensor::filled(DType::float64, shape, least_error(setting_.dtype)), setting_.dtype);
  }

 private:
  double limit(std::size_t trend) const {
    const double of_halves = std::max(std::hypot(room_.at(trend), spread_.at(trend)), of_rows_.at(trend));
    return setting_.widening * (of_halves + one_sided_.at(trend));
  }
  double ratio(std::size_t trend) const { return std::fabs(found_.at(trend)) / limit(trend); }
  double worst_ratio() const { return std::max({ratio(kGain), ratio(kBias), ratio(kRms)}); }

  // Also sets the limits that need no further run of the oracle.
  void take_errors() {
    const RoundingModel& model = setting_.model;
    double granted_to_all = least_error(setting_.dtype) + model.extra_abs;
    if (model.leniency.extra_rms > 0) {
      const Tensor actual = Tensor::from_values(DType::float64, {std::ssize(entries_.actual)}, entries_.actual);
      granted_to_all += model.leniency.extra_rms * root_mean_square(actual);
    }
    std::vector<double> errors;
    for (std::size_t i = 0; i < entries_.actual.size(); ++i) {
      const double size = std::fabs(entries_.expected[i]);
      const double granted = granted_to_all + model.extra_rel * size;
      const double error = entries_.actual[i] - entries_.expected[i];
      errors.push_back(error - std::clamp(error, -granted, granted));
      const double of_result = model.result_roundings * unit_roundoff(setting_.dtype) * size;
      deviations_.push_back(std::max(entries_.allowed[i] / setting_.widening - of_result - granted, 0.0) /
                            model.deviations);
    }
    found_ = fit_.of(errors);
    // A result may be truncated in either direction, and a gain moves the mean of values that have one sign.
    const double of_bias = fit_.most_of(entries_.expected)[kBias] + std::fabs(fit_.of(entries_.expected)[kBias]);
    room_ = {kRoundingsOfGain * unit_, of_bias * unit_, kRoundingsOfRms * unit_};
    const Statistics noise = fit_.of_independent(deviations_);
    spread_ = {kDeviationsOfTrend * noise[kGain], kDeviationsOfTrend * noise[kBias], kMarginOfRms * noise[kRms]};
  }

  // The samples know which errors the entries share, as those of a row share that of its mean.
  void add_limits_of(const RightErrors& right) {
    Statistics squares{};
    double mean_rms = 0;
    const auto runs = static_cast<double>(right.samples.size());
    for (const std::vector<double>& errors : right.samples) {
      const Statistics one = fit_.of(errors);
      for (std::size_t trend = 0; trend < one.size(); ++trend)
        squares.at(trend) += one.at(trend) * one.at(trend) / runs;
      mean_rms += one[kRms] / runs;
    }
    const double scatter_of_rms = std::sqrt(std::max(squares[kRms] - mean_rms * mean_rms, 0.0));
    const Statistics sampled{kDeviationsOfTrend * std::sqrt(squares[kGain]),
                             kDeviationsOfTrend * std::sqrt(squares[kBias]),
                             kMarginOfRms * mean_rms + kDeviationsOfTrend * scatter_of_rms};
    // Equal entries have equal errors, which only the allowed error bounds.
    const double sameness = fit_.sameness(entries_.expected);
    const Statistics most_allowed = fit_.most_of(entries_.allowed);
    const Statistics most_noise = fit_.most_of(deviations_);
    const Statistics real = fit_.of(right.of_half_types);
    for (std::size_t trend = 0; trend < spread_.size(); ++trend) {
      spread_.at(trend) = std::max({spread_.at(trend), sampled.at(trend), kMarginOfRms * std::fabs(real.at(trend))});
      room_.at(trend) = std::hypot(room_.at(trend), sameness * most_allowed.at(trend));
      of_rows_.at(trend) = kDeviationsOfRow * most_noise.at(trend) / std::sqrt(right.rows);
    }
    // Only roundings to half types are known to average out.
    for (const std::vector<double>& errors : right.one_sided) {
      const Statistics most = fit_.most_of(errors);
      const double share = setting_.model.deviations / static_cast<double>(right.one_sided.size());
      for (std::size_t trend = 0; trend < most.size(); ++trend) one_sided_.at(trend) += share * most.at(trend);
    }
  }

  std::string describe(std::size_t trend) const {
    const double found = found_.at(trend);
    if (trend == kBias)
      return fmt::format("together they have a bias of {:+.2g}, where rounding explains ±{:.2g}", found, limit(trend));
    if (trend == kGain) {
      return fmt::format("together they are {:.2g}% too {}: a gain, where rounding explains {:.2g}%",
                         100 * std::fabs(found), found > 0 ? "large" : "small", 100 * limit(trend));
    }
    return fmt::format("the rms of their errors is {:.2g}% of the values, where rounding explains {:.2g}%", 100 * found,
                       100 * limit(trend));
  }

  const PassedEntries& entries_;
  const TrendSetting& setting_;
  WeightedFit fit_;
  double unit_;
  Statistics found_{};
  std::vector<double> deviations_;  // by entry: σ
  // The parts of the limits.
  Statistics room_{};       // for the last roundings
  Statistics spread_{};     // for the noise of the steps before
  Statistics of_rows_{};    // for that noise, if each row shares it
  Statistics one_sided_{};  // for errors that may add up
};

}  // namespace

std::vector<Index> PassedEntries::add(const Tensor& actual_values, const Tensor& expected_values,
                                      const Tensor& allowed_errors) {
  std::vector<Index> places;
  const Index stride = sampling_stride(actual_values.count(), kMostEntriesOfTrend);
  for (Index i = 0; i < actual_values.count(); i += stride) {
    const double got = actual_values.entries<double>()[i];
    const double wanted = expected_values.entries<double>()[i];
    const double limit = allowed_errors.entries<double>()[i];
    if (!std::isfinite(got - wanted + limit) || limit == 0) continue;
    places.push_back(i);
    actual.push_back(got);
    expected.push_back(wanted);
    allowed.push_back(limit);
  }
  return places;
}

void judge_trend(const PassedEntries& entries, const TrendSetting& setting, CheckResult& verdict) {
  if (entries.actual.size() >= kLeastEntries) TrendTest(entries, setting).judge(verdict);
}

}  // namespace opvet

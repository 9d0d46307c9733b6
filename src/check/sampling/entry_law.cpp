#include "check/sampling/entry_law.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

namespace opvet {
namespace {

// In deviations. A rare draw that is far out would swamp the sum of all others.
constexpr double kFurthestStandardised = 4;
// A nudge turns a decision that is on its edge about every other time, and a kernel may always take it otherwise. The
// rest is a margin for measuring that from few draws.
constexpr double kMarginOfSlack = 3;

bool is_jump(double from, double to, const DrawRounding& rounding) {
  return std::fabs(to - from) > rounding.absolute_jump + rounding.relative_jump * std::fabs(from) ||
         (from != to && !is_finite_draw(from));
}

Enclosure between(bool surely, bool possibly) { return {surely ? 1.0 : 0.0, possibly ? 1.0 : 0.0}; }

}  // namespace

EntryLaw::EntryLaw(std::span<const double> pilot, std::span<const double> nudged, const DrawRounding& rounding,
                   bool is_code)
    : is_code_(is_code), log_share_of_unseen_(std::log(0.5 / static_cast<double>(pilot.size()))) {
  std::vector<double> sorted(pilot.begin(), pilot.end());
  std::ranges::sort(sorted);
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto last = std::upper_bound(first, sorted.end(), *first);
    const double share = static_cast<double>(last - first) / static_cast<double>(sorted.size());
    values_.push_back(*first);
    log_shares_.push_back(is_code ? std::log(share) : 0);
    mean_commonness_ += share * log_shares_.back();
    first = last;
  }
  choose_landmarks(sorted);
  measure_moments(pilot);
  for (std::size_t call = 0; call < nudged.size(); ++call) {
    if (!is_jump(pilot[call], nudged[call], rounding)) error_ = std::max(error_, std::fabs(nudged[call] - pilot[call]));
  }
  double largest = 0;
  for (const double value : values_) largest = std::max(largest, is_finite_draw(value) ? std::fabs(value) : 0);
  error_ += rounding.absolute + rounding.relative * largest;
  measure_slacks(pilot, nudged, rounding);
}

// A cut lies midway between two values of the pilot, so that rounding takes no likely value across it.
void EntryLaw::choose_landmarks(const std::vector<double>& sorted) {
  const bool has_few_values = values_.size() <= kMostLandmarks;
  for (std::size_t i = 1; i < std::min(values_.size(), kMostLandmarks); ++i) {
    const double quantile = has_few_values ? values_[i] : sorted[i * sorted.size() / kMostLandmarks];
    const std::size_t above = std::max<std::size_t>(nearest(quantile), 1);
    const double cut = std::midpoint(values_[above - 1], values_[above]);
    if (cuts_.empty() || cut != cuts_.back()) cuts_.push_back(cut);
  }
  if (!is_code_) return;
  likeliest_ = values_;
  std::ranges::stable_sort(likeliest_, std::greater(), [&](double code) { return log_shares_[nearest(code)]; });
  likeliest_.resize(std::min(likeliest_.size(), kMostLandmarks));
}

void EntryLaw::measure_moments(std::span<const double> pilot) {
  // Its range holds the square of any double.
  long double sum = 0;
  long double squares = 0;
  const auto finite = static_cast<double>(std::ranges::count_if(pilot, is_finite_draw));
  if (finite == 0 || !varies()) return;
  for (const double value : pilot) sum += is_finite_draw(value) ? value : 0;
  const long double mean = sum / finite;
  for (const double value : pilot) squares += is_finite_draw(value) ? (value - mean) * (value - mean) : 0;
  mean_ = static_cast<double>(mean);
  deviation_ = static_cast<double>(std::sqrt(squares / finite));
}

void EntryLaw::measure_slacks(std::span<const double> pilot, std::span<const double> nudged,
                              const DrawRounding& rounding) {
  Statistics before;
  Statistics after;
  Slacks largest_changes{};
  for (std::size_t call = 0; call < nudged.size(); ++call) {
    if (!is_jump(pilot[call], nudged[call], rounding)) continue;
    measure_exact(pilot[call], before);
    measure_exact(nudged[call], after);
    for (std::size_t i = 0; i < statistic_count(); ++i) {
      const double change = std::fabs(after[i].low - before[i].low);
      slacks_[i] += kMarginOfSlack * change / static_cast<double>(nudged.size());
      largest_changes[i] = std::max(largest_changes[i], change);
    }
  }
  // Of many tied tokens, a nudge seldom drops a given one, and a kernel may always. Those that come in show its share.
  for (std::size_t i = 0; i < statistic_count(); ++i) {
    if (i != kNotFinite) slacks_[i] = std::max(slacks_[i], slacks_[kUnseen] * std::max(largest_changes[i], 1.0));
  }
}

std::size_t EntryLaw::nearest(double value) const {
  const auto above = static_cast<std::size_t>(std::ranges::lower_bound(values_, value) - values_.begin());
  if (above == values_.size()) return above - 1;
  return above > 0 && value - values_[above - 1] < values_[above] - value ? above - 1 : above;
}

// An entry that varies by little more than its rounding would only blur the sums.
double EntryLaw::standardised(double value) const {
  if (deviation_ <= error_) return 0;
  return std::clamp((value - mean_) / deviation_, -kFurthestStandardised, kFurthestStandardised);
}

void EntryLaw::measure(double value, double error, Statistics& statistics) const {
  const std::size_t place = nearest(value);
  const double distance = std::fabs(value - values_[place]);
  statistics[kUnseen] = between(distance - error > error_, distance + error > error_);
  statistics[kNotFinite] = between(!is_finite_draw(value), !is_finite_draw(value));
  statistics[kZero] = between(std::fabs(value) + error <= error_, std::fabs(value) - error <= error_);
  const double low = standardised(value - error);
  const double high = error > 0 ? standardised(value + error) : low;
  statistics[kLocation] = {low, high};
  statistics[kSpread] = {low * high < 0 ? 0 : std::min(low * low, high * high), std::max(low * low, high * high)};
  statistics[kAboveMean] = between(low > 0, high > 0);
  constexpr double kFarSquare = kDeviationsOfFarOut * kDeviationsOfFarOut;
  statistics[kFarOut] = between(statistics[kSpread].low > kFarSquare, statistics[kSpread].high > kFarSquare);
  const double commonness = !is_code_ ? 0 : distance == 0 ? log_shares_[place] : log_share_of_unseen_;
  statistics[kCommonness] = {commonness, commonness};
  std::size_t next = kPooledCount;
  for (const double cut : cuts_) statistics[next++] = between(value - error > cut, value + error > cut);
  for (const double code : likeliest_) statistics[next++] = between(value == code, value == code);
}

std::string EntryLaw::describe(std::size_t statistic, const PairedTest& test, std::span<const double> of_kernel) const {
  const auto event = [&](const std::string& what) {
    return fmt::format("{} in {:.3g}% of the kernel's calls, and in {:.3g}% of the baseline's", what,
                       100 * test.kernel_mean(), 100 * test.baseline_mean());
  };
  const auto mean = [&](std::string_view what, double of_tested, double of_baseline) {
    return fmt::format("has {} of {:.4g}, and the baseline's one of {:.4g}", what, of_tested, of_baseline);
  };
  switch (statistic) {
    case kUnseen: {
      const double furthest =
          std::ranges::max(of_kernel, {}, [&](double value) { return std::fabs(value - values_[nearest(value)]); });
      return event(
          fmt::format("has a value that earlier calls of the baseline never gave, such as {} (their nearest "
                      "is {}),",
                      text_of_draw(furthest), text_of_draw(values_[nearest(furthest)])));
    }
    case kNotFinite:
      return event("is not finite");
    case kZero:
      return event("is 0");
    case kLocation:
      return mean("a mean", mean_ + deviation_ * test.kernel_mean(), mean_ + deviation_ * test.baseline_mean());
    case kSpread:
      return mean("a spread", deviation_ * std::sqrt(test.kernel_mean()), deviation_ * std::sqrt(test.baseline_mean()));
    case kAboveMean:
      return event("is above " + text_of_draw(mean_));
    case kFarOut:
      return event(fmt::format("is over {:.4g} from {:.4g}", kDeviationsOfFarOut * deviation_, mean_));
    case kCommonness:
      return mean("a mean log-probability", test.kernel_mean(), test.baseline_mean());
    default:
      const std::size_t landmark = statistic - kPooledCount;
      return event(landmark < cuts_.size() ? "is above " + text_of_draw(cuts_[landmark])
                                           : "is " + text_of_draw(likeliest_[landmark - cuts_.size()]));
  }
}

}  // namespace opvet

#include "judge/verdict/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace opvet {

double extra_at(std::size_t step) {
  static const std::array<double, kExtraSteps> steps = [] {
    std::array<double, kExtraSteps> all{};
    double divisor = 1e15;
    for (std::size_t i = 1; i < all.size(); ++i) {
      all.at(i) = (i % 2 == 1 ? 1 : 3) / divisor;
      if (i % 2 == 0) divisor /= 10;
    }
    return all;
  }();
  return steps.at(step);
}

double rounded_up_to_step(double value) {
  for (std::size_t step = 0; step < kExtraSteps; ++step) {
    if (extra_at(step) >= value) return extra_at(step);
  }
  return std::pow(10, std::ceil(std::log10(value)));
}

void Excess::include(const Excess& other) {
  distance = std::max(distance, other.distance);
  share_of_rms = std::max(share_of_rms, other.share_of_rms);
  is_only_unanswered &= other.is_only_unanswered;
  is_only_nan_for_infinity &= other.is_only_nan_for_infinity;
  is_only_not_finite &= other.is_only_not_finite;
  is_only_at_extremes &= other.is_only_at_extremes;
  std::ranges::transform(abs_beside_rel, other.abs_beside_rel, abs_beside_rel.begin(),
                         [](double a, double b) { return std::max(a, b); });
}

UndecidedCounts& UndecidedCounts::operator+=(const UndecidedCounts& other) {
  std::ranges::transform(by_reason, other.by_reason, by_reason.begin(), std::plus());
  return *this;
}

Index UndecidedCounts::total() const { return std::accumulate(by_reason.begin(), by_reason.end(), Index{0}); }

CheckResult verdict_of(Status status, std::string message) { return {.status = status, .message = std::move(message)}; }

bool has_failure(const Verdicts& verdicts) { return std::ranges::any_of(verdicts, is_failure, &CheckResult::status); }

void MergedVerdict::add(const CheckResult& verdict) {
  if (has_failed()) return;
  const bool has_passed = result_.status == Status::passed;
  if (std::exchange(is_empty_, false) || is_failure(verdict.status) ||
      (has_passed && verdict.status != Status::passed)) {
    result_ = verdict;
  } else if (has_passed) {
    if (result_.source.find(verdict.source) == std::string::npos) result_.source += "; " + verdict.source;
    if (verdict.ratio) result_.ratio = std::max(result_.ratio.value_or(0), *verdict.ratio);
    if (!result_.resolution) result_.resolution = verdict.resolution;
  }
}

void MergedVerdict::add_foundation(const CheckResult& verdict) {
  add(verdict);
  if (result_.status == Status::passed)
    result_.resolution = verdict.resolution ? std::max(result_.resolution, verdict.resolution) : std::nullopt;
}

void MergedVerdict::add(const MergedVerdict& other) {
  if (!other.is_empty_) add(other.result_);
}

}  // namespace opvet

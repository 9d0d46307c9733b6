#include "check/gradient/judge.hpp"

#include <algorithm>
#include <numeric>

#include "check/derivative/derivative_judge.hpp"
#include "check/gradient/cost.hpp"
#include "check/gradient/groups.hpp"
#include "check/gradient/kinks.hpp"
#include "check/gradient/ties.hpp"

namespace opvet {
namespace {

// A probe that hides an error of this share in one entry is followed by smaller groups.
constexpr double kMostBlurOfProbe = 0.125;

class GradientJudge {
 public:
  GradientJudge(Trial& trial, const DeviceGradients& actual, Differencer& differencer)
      : trial_(trial),
        actual_(actual),
        options_(*trial.spec.checks.grad),
        differencer_(differencer),
        // With `max_relative_error`, `delta` is the step of that rule alone.
        differences_(trial, differencer, actual.cotangents, options_.max_relative_error ? std::nullopt : options_.delta,
                     Effort::confirm),
        bound_(trial.bound(options_.tolerance)),
        kinks_(count()) {
    for (std::size_t i = 0; i < count(); ++i) gradients_.push_back({actual.values[i], actual.variables[i].dtype});
  }

  // Nothing where they do not settle it.
  std::optional<std::vector<MergedVerdict>> by_differences_alone(Method method) {
    if (std::ranges::any_of(actual_.values, has_non_finite)) return std::nullopt;
    for (std::size_t i = 0; i < count(); ++i)
      gradients_[i].tolerance = explicit_allowance(actual_.values[i], bound_.value_or(Bound()));
    for (std::size_t i = 0; i < count(); ++i) add_differences(i, method, Effort::resolve);
    const auto has_passed = [](const MergedVerdict& verdict) { return verdict.result().status == Status::passed; };
    if (std::ranges::all_of(verdicts(), has_passed) && !differencer_.has_met_kink()) return verdicts();
    for (ClaimedDerivative& gradient : gradients_) gradient.verdict = {};
    return std::nullopt;
  }

  std::vector<MergedVerdict> by_all_sources(std::optional<Method> method, bool has_cotangents_of_file) {
    const ExpectedValues& sources = sources_.emplace(expected_gradients(trial_, actual_, has_cotangents_of_file));
    const DerivativeJudge judge(gradients_, sources, bound_, trial_.spec.rounding.leniency);
    judge.compare(std::bind_front(&GradientJudge::excuse_kinks, this));
    for (std::size_t i = 0; method && i < count(); ++i) {
      const std::optional<Effort> effort = judge.effort_of_differences(i);
      if (effort || options_.asks_for_differences()) add_differences(i, *method, effort.value_or(Effort::confirm));
    }
    add_ties(method);
    return verdicts();
  }

 private:
  std::size_t count() const { return actual_.variables.size(); }
  Estimate& estimate() const { return sources_.value().estimate(); }
  ClaimedGradient claimed(std::size_t i) const {
    return {&actual_.variables[i], actual_.values[i], gradients_[i].tolerance};
  }

  // Without the entries that differences cannot judge one by one.
  ClaimedGradient claimed_slopes(std::size_t i) const {
    ClaimedGradient gradient = claimed(i);
    if (sources_) gradient.left = estimate().marked(Mark::no_slope, i);
    return gradient;
  }

  std::vector<MergedVerdict> verdicts() const {
    std::vector<MergedVerdict> all(count());
    std::ranges::transform(gradients_, all.begin(), &ClaimedDerivative::verdict);
    return all;
  }

  // Differences go on to judge the excused entries, so those keep their allowed error.
  Comparison excuse_kinks(const Comparer& compare, const Expected& expected, const Comparison& first) {
    const std::size_t i = compare.result;
    gradients_[i].tolerance = first.allowed;
    differencer_.start();
    const Kinks found = find_kinks(differences_, claimed_slopes(i), first.mismatches, estimate().marked(Mark::tie, i));
    // Those of an earlier source stay excused.
    kinks_[i].resize(std::max(kinks_[i].size(), found.excused.size()));
    for (std::size_t entry = 0; entry < found.excused.size(); ++entry) {
      if (found.excused[entry]) kinks_[i][entry] = true;
    }
    Comparison second = kinks_[i].empty() ? first : compare(actual_.values[i], expected, kinks_[i]);
    if (found.failure && !is_failure(second.verdict.status)) second.verdict = *found.failure;
    second.allowed = first.allowed;
    return second;
  }

  void add_differences(std::size_t i, Method method, Effort effort) {
    if (!actual_.values[i] || gradients_[i].verdict.has_failed()) return;
    if (effort == Effort::confirm) {
      if (differencer_) gradients_[i].verdict.add(judge_by_differences(i, method, effort));
    } else if (differencer_) {
      gradients_[i].verdict.add_foundation(judge_by_differences(i, method, effort));
    } else {
      gradients_[i].verdict = {};
      gradients_[i].verdict.add(verdict_of(
          Status::inconclusive, "finite differences need results as fine as those of float32, or a definition"));
    }
  }

  CheckResult judge_by_differences(std::size_t i, Method method, Effort effort) {
    const ClaimedGradient gradient = claimed_slopes(i);
    GradientDifferences differences = differences_.with_effort(effort);
    CheckResult verdict = method == Method::full                             ? differences.full(gradient)
                          : effort == Effort::confirm || trial_.has_oracle() ? differences.probe(gradient).verdict
                                                                             : probe_until_sharp(i, differences);
    // Differences that only confirm stop as soon as they agree, so their ratio says nothing.
    if (effort == Effort::confirm && verdict.status == Status::passed) verdict.ratio.reset();
    return verdict;
  }

  CheckResult probe_until_sharp(std::size_t i, GradientDifferences& differences) {
    Probed probed = differences.probe(claimed_slopes(i));
    if (estimate().origin == Origin::own_kernel && !is_failure(probed.verdict.status))
      probed = probe_wide_gradient(i, differences, probed);
    if (is_failure(probed.verdict.status) || probed.blur <= kMostBlurOfProbe) return probed.verdict;
    try {
      const Probed grouped = judge_in_groups(differences, claimed_slopes(i));
      if (grouped.blur < probed.blur) return grouped.verdict;
    } catch (const OutOfTime&) {
      // The probe's verdict stands.
    }
    return probed.verdict;
  }

  // In a random direction, the rounding errors of a narrow gradient add up and hide one wrong entry. The same kernel's
  // gradient in a wider dtype shows it, and the narrow one is then tried at that entry.
  Probed probe_wide_gradient(std::size_t i, GradientDifferences& differences, const Probed& narrow) {
    Tensor tolerance = gradients_[i].tolerance.clone();
    for (double& entry : tolerance.entries<double>()) entry *= estimate().zero_share(i);
    Probed wide = differences.probe({&actual_.variables[i], estimate().value(i), tolerance});
    if (wide.verdict.status == Status::passed) return wide;
    std::vector<Index> suspects;
    const Shape strides = packed_strides(actual_.values[i].shape());
    for (const Mismatch& worst : wide.verdict.worst) {
      suspects.push_back(std::inner_product(strides.begin(), strides.end(), worst.index.begin(), Index{0}));
    }
    const auto entries = differences.lines_of(claimed(i), suspects);
    const CheckResult confirmed = differences.verdict_on(claimed(i), entries, differences.measure(entries));
    return is_failure(confirmed.status) ? Probed{confirmed} : narrow;
  }

  void add_ties(std::optional<Method> method) {
    const bool has_kinks = !std::ranges::all_of(kinks_, &std::vector<bool>::empty);
    if (!differencer_ || !(has_kinks || (!trial_.has_oracle() && differencer_.has_met_kink()))) return;
    std::vector<ClaimedGradient> gradients;
    EntryMarks known(count());
    for (std::size_t i = 0; i < count(); ++i) {
      gradients.push_back(claimed(i));
      if (actual_.values[i] && trial_.has_oracle()) known[i] = estimate().marked(Mark::tie, i);
    }
    const Shares shares =
        check_shares(differences_, gradients, trial_.has_oracle() ? known : repeated_values(gradients));
    if (shares.failure) gradients_[shares.gradient].verdict.add(*shares.failure);
    if (shares.failure || !shares.sees_something || trial_.has_oracle() || method != Method::full) return;
    // Moving one tied entry resolves nothing, but moving them together has.
    for (ClaimedDerivative& gradient : gradients_) {
      MergedVerdict& verdict = gradient.verdict;
      if (verdict.result().status != Status::inconclusive) continue;
      verdict = {};
      verdict.add(CheckResult{.source = differencer_.source()});
    }
  }

  Trial& trial_;
  const DeviceGradients& actual_;
  const GradOptions& options_;
  Differencer& differencer_;
  GradientDifferences differences_;
  std::optional<Bound> bound_;
  std::optional<ExpectedValues> sources_;
  // By variable.
  EntryMarks kinks_;
  std::vector<ClaimedDerivative> gradients_;
};

}  // namespace

std::vector<MergedVerdict> judge_gradients(Trial& trial, const DeviceGradients& actual, Differencer& differencer,
                                           std::optional<Method> method, bool has_cotangents_of_file) {
  GradientJudge judge(trial, actual, differencer);
  if (method && !has_cotangents_of_file && differencer && should_defer_oracle(trial)) {
    if (auto verdicts = judge.by_differences_alone(*method)) return std::move(*verdicts);
  }
  return judge.by_all_sources(method, has_cotangents_of_file);
}

}  // namespace opvet

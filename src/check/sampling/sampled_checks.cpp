#include "check/sampling/sampled_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check/gradient/missing.hpp"
#include "check/promises/promises.hpp"
#include "check/sampling/distribution.hpp"
#include "check/sampling/sampler.hpp"
#include "check/trial/cotangents.hpp"
#include "judge/compare/compare.hpp"

namespace opvet {
namespace {

// Of a kernel that has the baseline's distribution. So a check of a thousand cases fails it once in a million.
constexpr double kFalseAlarmsOfCase = 1e-9;
// The numbers of calls after which the draws are tested. The first are too few to fail a kernel, and show only whether
// it is worth going on.
constexpr std::array<Index, 4> kCallsOfLooks{32, 128, 512, 2048};
constexpr std::size_t kFirstDecidingLook = 1;
// Calls times entries: no later look takes more, unless an earlier one has raised a suspicion.
constexpr double kWorkOfLook = 0x1p22;
// Calls times watched entries: this many draws take some 300 MiB.
constexpr double kMostKeptDraws = 0x1p24;
// By look: a weight of evidence that a right kernel rarely has, and a fault that the last look would show usually does.
constexpr std::array<double, kCallsOfLooks.size()> kSuspiciousWeights{0, 1, 3, 3};
constexpr const char* kSamplingMethod = "distribution";
// The forward alone, and the forward with its backward.
constexpr int kSamplersOfCase = 2;
// In nudges of the inputs. Rounding moves a result less, unless it turns a decision.
constexpr double kLeastJump = 8;
// In roundings of the result, beside what a nudge shows: one to store it, and one for a factor such as 1 / (1 − p).
constexpr double kRoundingsOfDraw = 2;

enum class Looks : std::uint8_t { while_suspicious, all_affordable };

DrawRounding rounding_of(const Trial& trial, DType dtype, const Tolerance& of_check) {
  const RoundingModel& model = trial.spec.rounding;
  double nudge = nudge_of(dtype, model);
  for (const Tensor& input : trial.inputs()) nudge = std::max(nudge, nudge_of(input.dtype(), model));
  const Bound bound = trial.bound(of_check).value_or(Bound{model.extra_rel, model.extra_abs});
  return {.relative = kRoundingsOfDraw * model.coarsest_unit(unit_roundoff(dtype)) + bound.rtol,
          .absolute = least_error(dtype) + bound.atol,
          .relative_jump = kLeastJump * nudge};
}

bool ever_changes(const ResultDraws& result) {
  for (const Draws* draws : {&result.kernel, &result.baseline, &result.pilot}) {
    for (Index entry = 0; entry < draws->watched(); ++entry) {
      if (std::ranges::count(draws->of(entry), draws->of(entry)[0]) < draws->calls()) return true;
    }
  }
  return false;
}

// Judges the results of one computation, with more draws at each look.
class DistributionJudge {
 public:
  DistributionJudge(Trial& trial, const Computation& computation, const Tensors& cotangents, const Places& wrt)
      : trial_(trial), wrt_(wrt), sampler_(trial, computation, cotangents, wrt) {}

  Verdicts run(Looks looks) {
    for (std::size_t look = 0; look < kCallsOfLooks.size(); ++look) {
      sampler_.draw(kCallsOfLooks.at(look));
      compare();
      if (weight() > kSuspiciousWeights.at(look)) {
        sampler_.draw_for_rounding();
        compare();
      }
      if (weight() > failing_weight() || !goes_on_to(look + 1, looks)) break;
    }
    Verdicts verdicts;
    for (std::size_t result = 0; result < found_.size(); ++result) {
      if (is_wanted(result)) verdicts.push_back(verdict_on(result));
    }
    return verdicts;
  }

  bool has_seen_change() const { return std::ranges::any_of(sampler_.results(), ever_changes); }

 private:
  std::size_t outputs() const { return trial_.outputs().size(); }

  bool is_wanted(std::size_t result) const {
    const std::optional<OutputOptions>& options = trial_.spec.checks.output;
    return result >= outputs() ||
           (options && std::ranges::count(options->ignore, trial_.forward().result_name(result)) == 0);
  }

  double weight() const {
    double most = -kInfinity;
    for (std::size_t i = 0; i < found_.size(); ++i) most = std::max(most, is_wanted(i) ? found_[i].weight() : most);
    return most;
  }

  // Each family of each result gets an equal share of the false alarms, at each look, with nudges and without.
  double failing_weight() const {
    const auto looks = static_cast<double>(kSamplersOfCase * kCallsOfLooks.size() * 2);
    return std::log(looks * static_cast<double>(found_.size()) * DistributionComparison::kFamilies /
                    kFalseAlarmsOfCase);
  }

  bool goes_on_to(std::size_t look, Looks looks) const {
    if (look == kCallsOfLooks.size()) return false;
    double entries = 0;
    double watched = 0;
    for (const Tensor& input : trial_.inputs()) entries += static_cast<double>(input.count());
    for (const ResultDraws& result : sampler_.results()) {
      entries += static_cast<double>(count_of(result.type.shape));
      watched += static_cast<double>(result.kernel.watched());
    }
    const auto calls = static_cast<double>(kCallsOfLooks.at(look));
    const bool is_first = look == kFirstDecidingLook;
    if (weight() > kSuspiciousWeights.at(look - 1)) return is_first || calls * watched <= kMostKeptDraws;
    return looks == Looks::all_affordable && (is_first || calls * entries <= kWorkOfLook);
  }

  void compare() {
    const Checks& checks = trial_.spec.checks;
    found_.clear();
    for (const ResultDraws& result : sampler_.results()) {
      const Tolerance tolerance = found_.size() < outputs() ? checks.output.value_or(OutputOptions()).tolerance
                                                            : checks.grad.value_or(GradOptions()).tolerance;
      found_.push_back(compare_distributions(result, rounding_of(trial_, result.type.dtype, tolerance)));
    }
    for (std::size_t gradient = outputs(); gradient < found_.size(); ++gradient) compare_with_forward(gradient);
  }

  void compare_with_forward(std::size_t gradient) {
    Evidence& evidence = found_[gradient].dependence;
    const TensorType& type = sampler_.results()[gradient].type;
    for (std::size_t output = 0; output < outputs(); ++output) {
      if (sampler_.results()[output].type.shape != type.shape) continue;
      test_dependence_between(found_[gradient].scores, found_[output].scores, type.shape,
                              "this gradient and " + trial_.forward().result_name(output), evidence);
    }
    const auto scores_of = [&](std::size_t result) {
      return compare_distributions(sampler_.inner_products()[result], rounding_of(trial_, type.dtype, {})).scores;
    };
    // Where rounding hides the changes of all entries, it hides those of their sums.
    if (found_[gradient].varying > 0)
      test_dependence_between(scores_of(gradient), scores_of(0), {}, "this gradient and the outputs", evidence);
  }

  CheckResult verdict_on(std::size_t result) const {
    const DistributionComparison& found = found_[result];
    const ResultDraws& draws = sampler_.results()[result];
    const bool is_output = result < outputs();
    const Graph& graph = trial_.spec.graph;
    CheckResult verdict{
        .check = is_output ? "output" : "grad",
        .tensor = graph.name_of(is_output ? graph.results[result] : graph.inputs[wrt_[result - outputs()]]),
        .method = kSamplingMethod,
        .source = fmt::format("distribution of the baseline, {} calls", draws.kernel.calls()),
        .origin = Origin::baseline,
        .shape = draws.type.shape,
        .entries = count_of(draws.type.shape),
        .undecided = count_of(draws.type.shape) - found.judged};
    if (found.weight() > failing_weight()) {
      verdict.status = Status::failed;
      verdict.message = fmt::format("its distribution differs in {} calls: {}", draws.kernel.calls(),
                                    found.text_beyond(failing_weight()));
    } else if (found.judged == 0 && verdict.entries > 0) {
      verdict.status = Status::inconclusive;
      verdict.message = "the baseline gives NaN for each entry";
    } else if (verdict.entries > kMostWatchedEntries) {
      verdict.message = fmt::format("only the first and the last {} entries are judged", kMostWatchedEntries / 2);
    }
    return verdict;
  }

  Trial& trial_;
  Places wrt_;
  Sampler sampler_;
  std::vector<DistributionComparison> found_;  // by result
};

// Nothing where the kernel's results have the baseline's shapes. Throws DeviceFailure for another dtype.
std::optional<CheckResult> verdict_on_form(Trial& trial) {
  const Tensors expected = trial.run_baseline(trial.forward());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Tensor& actual = trial.outputs()[i];
    trial.require_dtype_of_baseline(actual, i, expected[i].dtype());
    if (same_shape(actual.shape(), expected[i].shape())) continue;
    CheckResult verdict = verdict_on_other_shape(actual.shape(), expected[i].shape());
    verdict.check = "output";
    verdict.tensor = trial.forward().result_name(i);
    return verdict;
  }
  return std::nullopt;
}

// One call gives the outputs and the gradients, so that they belong to one draw.
Verdicts check_sampled_gradient(Trial& trial, Looks looks, bool& has_seen_change) {
  const Tensors cotangents = random_cotangents(trial, trial.spec.checks.grad.value());
  const Places inputs = gradient_inputs(trial.spec);
  if (inputs.empty() || std::ranges::none_of(cotangents, &Tensor::operator bool)) return {};
  const Computation backward = differentiated(trial.forward(), cotangents, inputs);
  const Tensors actual = trial.run(backward);
  Tensors expected;
  try {
    expected = trial.run_baseline(backward);
  } catch (const DeviceFailure& failure) {
    return {{.check = "grad",
             .status = Status::skipped,
             .message = fmt::format("the gradient is not judged, since {}", failure.what())}};
  }
  Verdicts verdicts;
  Places wrt;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto has_one = [&] {
      return expected[i] && std::ranges::count(expected[i].values(), 0.0) < expected[i].count();
    };
    if (actual[i]) {
      wrt.push_back(inputs[i]);
    } else if (std::optional<CheckResult> missing = verdict_on_missing_gradient(trial, actual, has_one)) {
      missing->check = "grad";
      missing->tensor = trial.spec.graph.name_of(trial.spec.graph.inputs[inputs[i]]);
      verdicts.push_back(std::move(*missing));
    }
  }
  if (wrt.empty()) return verdicts;
  Computation both = differentiated(trial.forward(), cotangents, wrt);
  const ValueIds& outputs = trial.forward().graph.results;
  both.graph.results.insert(both.graph.results.begin(), outputs.begin(), outputs.end());
  DistributionJudge judge(trial, both, cotangents, wrt);
  for (CheckResult& verdict : judge.run(looks)) {
    if (verdict.check == "grad" || is_failure(verdict.status)) verdicts.push_back(std::move(verdict));
  }
  has_seen_change |= judge.has_seen_change();
  return verdicts;
}

void add_verdicts(Verdicts& all, const std::string& check, const std::function<Verdicts()>& run) {
  if (has_failure(all)) return;
  try {
    std::ranges::move(run(), std::back_inserter(all));
  } catch (const DeviceFailure& failure) {
    all.push_back(verdict_of(failure, check));
  }
}

Verdicts skips_of_other_checks(const Case& spec) {
  Verdicts verdicts;
  const auto skip = [&](bool is_wanted, const char* check, const char* what) {
    if (!is_wanted) return;
    verdicts.push_back(
        {.check = check,
         .status = Status::skipped,
         .message = fmt::format("{} is not judged where the kernel draws its own random numbers", what)});
  };
  skip(spec.checks.jvp.has_value(), "jvp", "forward mode");
  skip(spec.checks.hessian.has_value(), "hessian", "a second derivative");
  skip(spec.checks.third_order.has_value(), "third_order", "a third derivative");
  skip(spec.contract.batch_invariant, "guard", "batch invariance");
  return verdicts;
}

}  // namespace

bool is_sampled(const Verdicts& verdicts) {
  return std::ranges::count(verdicts, kSamplingMethod, &CheckResult::method) > 0;
}

std::optional<Verdicts> run_sampled_checks(Trial& trial) {
  // A variant is one of many, and most often has the faults of the user's own case.
  const Looks looks = trial.spec.is_built ? Looks::while_suspicious : Looks::all_affordable;
  Verdicts all;
  bool has_seen_change = false;
  add_verdicts(all, "output", [&]() -> Verdicts {
    if (const std::optional<CheckResult> misshapen = verdict_on_form(trial)) return {*misshapen};
    if (!trial.spec.checks.output) return {};
    DistributionJudge judge(trial, trial.forward(), {}, {});
    Verdicts verdicts = judge.run(looks);
    has_seen_change = judge.has_seen_change();
    return verdicts;
  });
  if (trial.spec.checks.grad)
    add_verdicts(all, "grad", [&] { return check_sampled_gradient(trial, looks, has_seen_change); });
  if (!has_seen_change && !has_failure(all)) return std::nullopt;
  add_verdicts(all, "guard", [&] { return check_reproducible(trial); });
  std::ranges::move(skips_of_other_checks(trial.spec), std::back_inserter(all));
  return all;
}

}  // namespace opvet

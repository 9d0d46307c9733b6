#include "reference/random_baseline.hpp"

#include <algorithm>
#include <cmath>

#include "check/sampling/sampled_checks.hpp"
#include "check/trial/wide_run.hpp"
#include "device/seeds.hpp"

namespace opvet {
namespace {

// A result follows a draw of the baseline if, in this share of the entries in which another draw differs, it is nearer
// to the first than this share of their distance. With numbers of its own, it is as likely to follow the other.
constexpr double kShareOfFollowers = 0.9;
constexpr double kNearShare = 0.25;
// So a kernel with numbers of its own follows in so many calls less than once in 10^9.
constexpr int kTellingCalls = 30;
// A variant that has passed is one of many. These calls only tell whether it has done so by luck.
constexpr int kTellingCallsOfPassedVariant = 4;
// It gives up where fewer than one in so many calls tell anything.
constexpr int kCallsForEachTelling = 4;
// Atomics change a baseline's result by less than this share of its largest entry.
constexpr double kLeastRandomChange = 0x1p-10;

enum class Following : std::uint8_t { unknown, yes, no };

Following following_of(const Tensors& actual, const Tensors& draw, const Tensors& other_draw) {
  Following found = Following::unknown;
  for (std::size_t result = 0; result < draw.size(); ++result) {
    if (actual[result].count() != draw[result].count() || other_draw[result].count() != draw[result].count())
      return Following::no;
    const std::vector<double> got = actual[result].values();
    const std::vector<double> first = draw[result].values();
    const std::vector<double> second = other_draw[result].values();
    double differing = 0;
    double near = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double distance = std::fabs(first[i] - second[i]);
      if (!(distance > 0)) continue;
      ++differing;
      near += got[i] == first[i] || std::fabs(got[i] - first[i]) < kNearShare * distance ? 1 : 0;
    }
    if (near < kShareOfFollowers * differing) return Following::no;
    if (differing > 0) found = Following::yes;
  }
  return found;
}

// Leaves the device under seed 0, as all other checks expect it.
class Seeded {
 public:
  Seeded(Device& device, int seed) : device_(device) { device.reseed(seed); }
  Seeded(const Seeded&) = delete;
  ~Seeded() { device_.reseed(0); }

  Tensors run(const Computation& call) const { return device_.run(call.graph, call.inputs); }

 private:
  Device& device_;
};

bool differ_beyond_atomics(const Tensor& a, const Tensor& b) {
  if (a.count() != b.count()) return true;
  const std::vector<double> first = a.values();
  const std::vector<double> second = b.values();
  double largest = 0;
  double change = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (!std::isfinite(first[i] - second[i])) continue;
    largest = std::max(largest, std::fabs(first[i]));
    change = std::max(change, std::fabs(first[i] - second[i]));
  }
  return change > (is_float(a.dtype()) ? kLeastRandomChange * largest : 0);
}

// Only its results show that a baseline draws from a generator of its own. No trace holds for such a one.
bool draws_numbers(Trial& trial, bool compares_results) {
  Device& baseline = *trial.setting.baseline.device;
  const std::optional<Tensors> first = run_without_draws(baseline, trial.forward().graph, trial.forward().inputs);
  if (!first) {
    trial.run_baseline(trial.forward());  // which throws if it lacks the case
    return true;
  }
  return compares_results &&
         !std::ranges::equal(*first, Seeded(baseline, 1).run(trial.forward()), std::not_fn(differ_beyond_atomics));
}

// Whether the kernel draws the baseline's numbers under each seed.
bool shares_numbers(Trial& trial, int needed) {
  Device& baseline = *trial.setting.baseline.device;
  int telling = 0;
  for (int call = 0; call < kCallsForEachTelling * (telling + 1) && telling < needed; ++call) {
    const Tensors actual = Seeded(trial.device(), 2 * call).run(trial.forward());
    const Tensors draw = Seeded(baseline, 2 * call).run(trial.forward());
    const Following following = following_of(actual, draw, Seeded(baseline, 2 * call + 1).run(trial.forward()));
    if (following == Following::no) return false;
    telling += following == Following::yes ? 1 : 0;
  }
  return telling == needed;
}

// A measured baseline gives its values in a wider dtype and packed, where it may draw other numbers.
bool draws_alike_when_wide(Trial& trial) {
  Device& baseline = *trial.setting.baseline.device;
  const std::optional<WideRun> wide = run_widest(baseline, trial.forward(), trial.spec.dtype);
  if (!wide) return false;
  const Tensors draw = trial.run_baseline(trial.forward());
  return following_of(wide->results, draw, Seeded(baseline, 1).run(trial.forward())) == Following::yes;
}

// A kernel that has raised, crashed or broken a guard that needs no expected values is wrong whatever it draws.
bool may_come_from_other_numbers(const CheckResult& check) {
  return !is_failure(check.status) ||
         (check.status == Status::failed && (check.check != "guard" || check.mismatches > 0));
}

// What is left to do about the verdicts of one call.
enum class Sequel : std::uint8_t { nothing, also_distribution, only_distribution };

Sequel sequel_of(Trial& trial, const Verdicts& verdicts, Judged judged) {
  const bool is_measured = judged == Judged::by_measure;
  const bool has_failed = has_failure(verdicts);
  if (judged == Judged::by_trace || (is_measured && !draws_numbers(trial, has_failed))) return Sequel::nothing;
  // A few tokens may well be the baseline's by chance.
  const bool has_codes = !std::ranges::all_of(trial.outputs(), is_float, &Tensor::dtype);
  // So may a small mask, or one that seldom drops anything.
  if (!(has_failed || is_measured || has_codes)) {
    const int needed = trial.spec.is_built ? kTellingCallsOfPassedVariant : kTellingCalls;
    return shares_numbers(trial, needed) ? Sequel::nothing : Sequel::also_distribution;
  }
  if (!shares_numbers(trial, kTellingCalls)) return Sequel::only_distribution;
  if (!has_failed) return has_codes ? Sequel::also_distribution : Sequel::nothing;
  // Without a trace, nothing tells whether rounding has turned a decision.
  return is_measured && (has_codes || !draws_alike_when_wide(trial)) ? Sequel::only_distribution : Sequel::nothing;
}

}  // namespace

std::optional<Tensors> run_without_draws(Device& device, const Graph& graph, const Tensors& inputs) {
  const Seeded forbidding(device, kSeedThatForbidsDraws);
  try {
    return device.run(graph, inputs);
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::unsupported) throw;
    return std::nullopt;
  }
}

Verdicts allowing_for_random_numbers(Trial& trial, Verdicts of_one_call, Judged judged) {
  const TrialSetting& setting = trial.setting;
  if (!trial.spec.is_user_op || trial.spec.definition || setting.baseline.recording != nullptr ||
      !std::ranges::all_of(of_one_call, may_come_from_other_numbers))
    return of_one_call;
  Sequel sequel = Sequel::nothing;
  try {
    sequel = sequel_of(trial, of_one_call, judged);
  } catch (const DeviceFailure&) {
    return of_one_call;
  }
  if (sequel == Sequel::nothing) return of_one_call;
  if (setting.tested.recording != nullptr) {
    if (!has_failure(of_one_call)) return of_one_call;
    return {{.check = "output",
             .status = Status::skipped,
             .message = "the baseline draws random numbers, and a recording holds only one draw of the kernel; pass "
                        "the mask or the noise as an input"}};
  }
  const std::optional<Verdicts> sampled = run_sampled_checks(trial);
  return sampled && (sequel == Sequel::only_distribution || has_failure(*sampled)) ? *sampled : of_one_call;
}

}  // namespace opvet

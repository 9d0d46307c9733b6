#include "explore/schedule/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "explore/schedule/case_plan.hpp"
#include "explore/schedule/pair_tally.hpp"

namespace opvet::explorer {
namespace {

// These numbers decide the cases, so they belong to editions 1 and 2.
// A case is the best of this many that meet its plan. An op that seldom meets it gets a limited number of draws.
constexpr int kCandidates = 10;
constexpr int kMostAttempts = 60;
// Draws from which to learn the profiles that an op's inputs can hold: four for each dtype.
constexpr int kProfileSamples = 16;
// With fewer entries, a profile such as "spikes" has no plain values around it.
constexpr Index kLeastEntriesForValues = 8;

// Parts of a candidate's score. An axis that lies as planned counts 1, and so does a case that is wholly new.
constexpr double kExactRowScore = 1.3;          // it beats a row that is merely long enough
constexpr double kCombinesScore = 0.6;          // an op that combines nothing tests no sum
constexpr double kCombinesInBatchScore = 0.05;  // only breaks ties, since a very long batch leaves little room
constexpr double kUnusualValuesScore = 0.5;     // the unusual values fill the long axis
constexpr double kLostShortAxesPenalty = 0.2;   // axes of length 1 hide wrong strides
constexpr double kFullCostPenalty = 1.0 / 8;    // of its novelty, so that the cheaper of two like cases wins

using enum SizePlan;

double long_axis_fitness(const SizedCase& sized, LongAxis long_axis) {
  const Index longest_reduction = sized.explored.longest_reduction();
  const bool is_reduced = longest_reduction >= std::max<Index>(sized.longest, 3);
  switch (long_axis) {
    case LongAxis::reduced:
      return is_reduced ? 1 : 0;
    case LongAxis::only_reduced:
      return longest_reduction == sized.longest ? kExactRowScore : is_reduced ? 1 : 0;
    case LongAxis::most_arithmetic:
      return (is_reduced ? 1 : 0) +
             std::log2(work_of(sized.explored.graph()) / static_cast<double>(sized.explored.entries())) / 2;
    case LongAxis::batched:
      return is_reduced ? 0 : 1;
    case LongAxis::broadcast:
      return sized.explored.fan_out() * 8 >= sized.longest ? 1 : is_reduced ? 0 : 0.5;
    case LongAxis::empty_with_results:
      return sized.explored.fan_out() > 0 ? 1 : 0;
    default:
      return 0;
  }
}

// How well a candidate serves the plan. Novelty, which is at most 1, decides among those that serve it alike.
double fitness(const SizedCase& sized, const CasePlan& plan) {
  double sum = long_axis_fitness(sized, plan.long_axis) - (sized.lost_short_axes ? kLostShortAxesPenalty : 0);

  if (plan.sizes.plan == very_long && plan.long_axis == LongAxis::batched)
    return sum + (sized.explored.longest_reduction() > 1 ? kCombinesInBatchScore : 0);
  if (plan.sizes.plan >= aligned || plan.is_about_values)
    sum += sized.explored.longest_reduction() > 1 ? kCombinesScore : 0;
  if (plan.is_about_values && sized.explored.unusual_entries() >= sized.longest)
    sum += kUnusualValuesScore + std::log2(1.0 + sized.longest) / 16;
  return sum;
}

Index any_option(const Choice& choice, Random random) {
  return choice.options[random.integer(0, std::ssize(choice.options) - 1)];
}

// One candidate's answers. Each depends on the choice's name alone, so it stays when sizes change.
Index answer(const Choice& choice, const CasePlan& plan, const Random& candidate) {
  Random random = candidate.fork(static_cast<std::uint64_t>(choice.key.kind)).fork(choice.key.name);
  if (choice.is_rare) return plan.takes_rare_choices && random.integer(0, 2) > 0 ? any_option(choice, random) : 0;
  const bool has_long_sums = plan.sizes.plan >= thousands;
  switch (choice.key.kind) {
    case ChoiceKind::size:
      return 2;
    case ChoiceKind::dtype:
      return static_cast<Index>(plan.dtype);
    case ChoiceKind::values:
      return static_cast<Index>(plan.profile);
    case ChoiceKind::layout: {
      const Index layout = plan.is_packed ? 0 : any_option(choice, random);
      // Repeated slices would hide much of what these cases are for.
      const bool hides = layout == static_cast<Index>(Layout::broadcast) && (plan.is_about_values || has_long_sums);
      return hides ? 0 : layout;
    }
    case ChoiceKind::presence:
    case ChoiceKind::cotangent:
      return has_long_sums && plan.sizes.turn % 5 != 4 ? 1 : any_option(choice, random);
    case ChoiceKind::focus:
      return plan.is_focused ? any_option(choice, random) : 0;
    case ChoiceKind::order:
    case ChoiceKind::digits:
      return choice.options.back();
    default:
      return any_option(choice, random);
  }
}

// The values of the inputs that do not keep the profile. Nothing where no input has the profile.
std::optional<Settings> other_inputs(const ExploredCase& explored, const CasePlan& plan, Random random) {
  std::vector<ChoiceKey> holders;
  for (const Choice& choice : explored.choices()) {
    if (choice.key.kind == ChoiceKind::values && choice.value != 0) holders.push_back(choice.key);
  }
  if (holders.empty()) return std::nullopt;
  if (plan.spread == Spread::last) std::ranges::reverse(holders);
  if (plan.spread == Spread::one) shuffle_portably(holders, random);
  // A kernel that skips zeros loses 0·NaN and 0·∞.
  const Profile rest =
      plan.profile == Profile::nan || plan.profile == Profile::infinity ? Profile::zeros : Profile::plain;
  Settings others;
  for (std::size_t i = 1; i < holders.size() && plan.spread != Spread::all; ++i)
    others[holders[i]] = static_cast<Index>(rest);
  return others;
}

class Scheduler {
 public:
  Scheduler(const Subject& subject, std::uint64_t seed, int edition)
      : subject_(subject),
        own_sizes_(subject.own_sizes()),
        random_(Random(seed).fork(subject.name)),
        plans_(subject.dtypes, edition, random_.fork("start"), [&](Random& random) { return held_profiles(random); }) {}

  Settings next(int number) {
    const Random random = random_.fork(number);
    if (number == 0 && subject_.given_dtype) {
      if (const auto given = make(own_sizes_, {.dtype = *subject_.given_dtype}, random)) return given->settings();
    }
    const CasePlan plan = plans_.next(number, random);
    std::optional<ExploredCase> best;
    double best_score = 0;
    const int wanted = plan.long_axis == LongAxis::most_arithmetic ? 2 * kCandidates : kCandidates;
    for (int attempt = 0, good = 0; attempt < kMostAttempts && good < wanted; ++attempt) {
      std::optional<SizedCase> drawn = candidate(plan, random.fork(attempt));
      if (!drawn) continue;
      good += drawn->as_planned ? 1 : 0;
      // Where the plan cannot be met, the cheapest case will do.
      const double score = drawn->as_planned ? fitness(*drawn, plan) + tally_.novelty(drawn->explored.choices()) *
                                                                           (1 - drawn->cost * kFullCostPenalty)
                                             : -1 - drawn->cost;
      if (best && score <= best_score) continue;
      best = std::move(drawn->explored);
      best_score = score;
    }
    if (!best) best = make(own_sizes_, plan, random);
    if (!best) best = make(own_sizes_, {.dtype = plan.dtype}, random);
    if (!best) return {};
    tally_.add(best->choices());
    return best->settings();
  }

 private:
  std::optional<ExploredCase> make(const Settings& settings, const CasePlan& plan, const Random& random) const {
    return ExploredCase::make(subject_,
                              Chooser(settings, [&](const Choice& choice) { return answer(choice, plan, random); }));
  }

  // Those that some input can hold.
  std::vector<Profile> held_profiles(Random& random) const {
    std::set<Profile> found;
    for (int sample = 0; sample < kProfileSamples; ++sample) {
      const DType dtype = subject_.dtypes[sample % subject_.dtypes.size()];
      const std::optional<ExploredCase> explored = make(own_sizes_, {.dtype = dtype}, random.fork(sample));
      for (const Choice& choice : explored ? explored->choices() : std::vector<Choice>()) {
        if (choice.key.kind != ChoiceKind::values) continue;
        for (const Index option : choice.options) found.insert(static_cast<Profile>(option));
      }
    }
    return {found.begin(), found.end()};
  }

  std::optional<SizedCase> candidate(const CasePlan& plan, const Random& random) const {
    const std::optional<ExploredCase> base = make(own_sizes_, plan, random);
    if (!base) return std::nullopt;
    const std::optional<Settings> others = other_inputs(*base, plan, random.fork("spread"));
    const auto remake = [&](Settings sizes) {
      if (others) sizes.insert(others->begin(), others->end());
      return make(sizes, plan, random);
    };
    std::optional<SizedCase> sized = apply_size_plan(plan.sizes, *base, remake, random.fork("sizes"));
    if (sized && plan.is_about_values)
      sized->as_planned = sized->as_planned && others && sized->explored.entries() >= kLeastEntriesForValues;
    return sized;
  }

  const Subject& subject_;
  Settings own_sizes_;
  Random random_;
  PlanRotation plans_;
  PairTally tally_;
};

}  // namespace

std::vector<Settings> schedule(const Subject& subject, int count, std::uint64_t seed, int edition) {
  Scheduler scheduler(subject, seed, edition);
  std::vector<Settings> cases;
  for (int number = 0; number < count; ++number) {
    cases.push_back(scheduler.next(number));
    if (cases.back().empty()) throw InputError(subject.suite + "/" + subject.name + ": no variant of it is valid");
  }
  return cases;
}

}  // namespace opvet::explorer

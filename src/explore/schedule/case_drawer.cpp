#include "explore/schedule/case_drawer.hpp"

#include <algorithm>
#include <cmath>

#include "explore/schedule/affordable.hpp"

namespace opvet::explorer {
namespace {

// A case is the best of this many that meet its plan. An op that seldom meets it gets a limited number of draws.
constexpr int kCandidates = 10;
constexpr int kMostAttempts = 60;
// Draws from which to learn the profiles that an op's inputs can hold: four for each dtype.
constexpr int kProfileSamples = 16;
// A baseline is asked about so many of the best candidates, until it takes one.
constexpr std::size_t kMostCandidatesForBaseline = 6;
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
  if (choice.key.kind == ChoiceKind::family) return 0;
  if (choice.key == kValueStream) return new_value_stream(random);
  if (choice.key.kind == ChoiceKind::detail) return 0;
  if (choice.share_of_first > 0 && random.uniform() < choice.share_of_first) return choice.simplest();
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
      // The later layouts come as a family.
      const Index count =
          std::ranges::upper_bound(choice.options, static_cast<Index>(Layout::broadcast)) - choice.options.begin();
      const Index layout = plan.is_packed || count == 0 ? 0 : choice.options[random.integer(0, count - 1)];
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

}  // namespace

std::optional<ExploredCase> CaseDrawer::best_for(const CasePlan& plan, const Random& random) {
  std::vector<std::pair<double, ExploredCase>> candidates;
  const int wanted = plan.long_axis == LongAxis::most_arithmetic ? 2 * kCandidates : kCandidates;
  for (int attempt = 0, good = 0; attempt < kMostAttempts && good < wanted; ++attempt) {
    std::optional<SizedCase> drawn = candidate(plan, random.fork(attempt));
    if (!drawn || (plan.fits && !(drawn->cost <= 1 && plan.fits(drawn->explored)))) continue;
    good += drawn->as_planned ? 1 : 0;
    // Where the plan cannot be met, the cheapest case will do.
    const double score = drawn->as_planned ? fitness(*drawn, plan) + tally_.novelty(drawn->explored.choices()) *
                                                                         (1 - drawn->cost * kFullCostPenalty)
                                           : -1 - drawn->cost;
    candidates.emplace_back(score, std::move(drawn->explored));
  }
  for (std::size_t asked = 0; asked < kMostCandidatesForBaseline && !candidates.empty(); ++asked) {
    const auto best = std::ranges::max_element(candidates, {}, [](const auto& one) { return one.first; });
    if (std::optional<ExploredCase> taken = made_affordable(std::move(best->second), plan.sizes.plan)) return taken;
    candidates.erase(best);
  }
  return std::nullopt;
}

std::optional<ExploredCase> CaseDrawer::at_own_sizes(const CasePlan& plan, const Random& random) const {
  return make(own_sizes_, plan, random);
}

std::optional<ExploredCase> CaseDrawer::make(const Settings& settings, const CasePlan& plan,
                                             const Random& random) const {
  const Chooser chooser(settings, [&](const Choice& choice) { return answer(choice, plan, random); });
  return ExploredCase::make(subject_, chooser.with(plan.forced));
}

std::map<ChoiceKey, std::set<Index>> CaseDrawer::sampled_choices(Random& random) const {
  std::map<ChoiceKey, std::set<Index>> found;
  for (int sample = 0; sample < kProfileSamples; ++sample) {
    const DType dtype = subject_.dtypes[sample % subject_.dtypes.size()];
    const std::optional<ExploredCase> explored = at_own_sizes({.dtype = dtype}, random.fork(sample));
    for (const Choice& choice : explored ? explored->choices() : std::vector<Choice>())
      found[choice.key].insert(choice.options.begin(), choice.options.end());
  }
  return found;
}

std::optional<SizedCase> CaseDrawer::candidate(const CasePlan& plan, const Random& random) const {
  // The picks of the user's case vary here, so that the axes that they add get sizes too.
  Settings sizes_alone = own_sizes_;
  std::erase_if(sizes_alone, [](const auto& setting) { return setting.first.kind != ChoiceKind::size; });
  std::optional<ExploredCase> base = make(sizes_alone, plan, random);
  if (!base) base = at_own_sizes(plan, random);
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

}  // namespace opvet::explorer

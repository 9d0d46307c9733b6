#include "explore/schedule/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "explore/schedule/case_plan.hpp"
#include "explore/schedule/pair_tally.hpp"

namespace opvet::explorer {
namespace {

constexpr int kCandidates = 10;
constexpr int kMostAttempts = 60;

using enum SizePlan;

double direction_fitness(const SizedTrial& sized, Direction direction) {
  const Index depth = sized.trial.depth();
  const bool is_deep = depth >= std::max<Index>(sized.longest, 3);
  switch (direction) {
    case Direction::deep:
      return is_deep ? 1 : 0;
    case Direction::row:
      return depth == sized.longest ? 1.3 : is_deep ? 1 : 0;
    case Direction::dense:
      return (is_deep ? 1 : 0) +
             std::log2(work_of(sized.trial.graph()) / static_cast<double>(sized.trial.entries())) / 2;
    case Direction::broad:
      return is_deep ? 0 : 1;
    case Direction::fanned:
      return sized.trial.fan_out() * 8 >= sized.longest ? 1 : is_deep ? 0 : 0.5;
    case Direction::hollow:
      return sized.trial.fan_out() > 0 ? 1 : 0;
    default:
      return 0;
  }
}

// How well a candidate serves the aim. Novelty, which is at most 1, decides among those that serve it alike.
double fitness(const SizedTrial& sized, const Aim& aim) {
  double sum = direction_fitness(sized, aim.direction) - (sized.is_cramped ? 0.2 : 0);
  // Along a very long batch there is room for little else.
  if (aim.sizes.plan == very_long && aim.direction == Direction::broad)
    return sum + (sized.trial.depth() > 1 ? 0.05 : 0);
  if (aim.sizes.plan >= aligned || aim.is_about_values) sum += sized.trial.depth() > 1 ? 0.6 : 0;
  if (aim.is_about_values && sized.trial.unusual_entries() >= sized.longest)
    sum += 0.5 + std::log2(1.0 + sized.longest) / 16;
  return sum;
}

Index any_option(const Choice& choice, Random random) {
  return choice.options[random.integer(0, std::ssize(choice.options) - 1)];
}

// One candidate's answers. Each depends on the choice's name alone, so it stays when sizes change.
Index answer(const Choice& choice, const Aim& aim, const Random& candidate) {
  Random random = candidate.fork(static_cast<std::uint64_t>(choice.key.kind)).fork(choice.key.name);
  if (choice.is_rare) return aim.takes_rare_choices && random.integer(0, 2) > 0 ? any_option(choice, random) : 0;
  const bool has_long_sums = aim.sizes.plan >= thousands;
  switch (choice.key.kind) {
    case ChoiceKind::size:
      return 2;
    case ChoiceKind::dtype:
      return static_cast<Index>(aim.dtype);
    case ChoiceKind::values:
      return static_cast<Index>(aim.profile);
    case ChoiceKind::layout: {
      const Index layout = aim.is_packed ? 0 : any_option(choice, random);
      // Repeated slices would hide much of what these cases are for.
      const bool hides = layout == static_cast<Index>(Layout::broadcast) && (aim.is_about_values || has_long_sums);
      return hides ? 0 : layout;
    }
    case ChoiceKind::presence:
    case ChoiceKind::cotangent:
      return has_long_sums && aim.sizes.turn % 5 != 4 ? 1 : any_option(choice, random);
    case ChoiceKind::focus:
      return aim.is_focused ? any_option(choice, random) : 0;
    case ChoiceKind::order:
    case ChoiceKind::digits:
      return choice.options.back();
    default:
      return any_option(choice, random);
  }
}

// The values of the inputs that do not keep the profile. Nothing where no input has the profile.
std::optional<Settings> other_inputs(const Trial& trial, const Aim& aim, Random random) {
  std::vector<ChoiceKey> holders;
  for (const Choice& choice : trial.choices()) {
    if (choice.key.kind == ChoiceKind::values && choice.value != 0) holders.push_back(choice.key);
  }
  if (holders.empty()) return std::nullopt;
  if (aim.spread == Spread::last) std::ranges::reverse(holders);
  if (aim.spread == Spread::one) shuffle_portably(holders, random);
  // A kernel that skips zeros loses 0·NaN and 0·∞.
  const Profile rest =
      aim.profile == Profile::nan || aim.profile == Profile::infinity ? Profile::zeros : Profile::plain;
  Settings others;
  for (std::size_t i = 1; i < holders.size() && aim.spread != Spread::all; ++i)
    others[holders[i]] = static_cast<Index>(rest);
  return others;
}

class Scheduler {
 public:
  Scheduler(const Subject& subject, std::uint64_t seed, int edition)
      : subject_(subject),
        own_sizes_(subject.own_sizes()),
        random_(Random(seed).fork(subject.name)),
        aims_(subject.dtypes, edition, random_.fork("start"), [&](Random& random) { return held_profiles(random); }) {}

  Settings next(int number) {
    const Random random = random_.fork(number);
    if (number == 0 && subject_.given_dtype) {
      if (const auto given = make(own_sizes_, {.dtype = *subject_.given_dtype}, random)) return given->settings();
    }
    const Aim aim = aims_.next(number, random);
    std::optional<Trial> best;
    double best_score = 0;
    const int wanted = aim.direction == Direction::dense ? 2 * kCandidates : kCandidates;
    for (int attempt = 0, good = 0; attempt < kMostAttempts && good < wanted; ++attempt) {
      std::optional<SizedTrial> drawn = candidate(aim, random.fork(attempt));
      if (!drawn) continue;
      good += drawn->as_planned ? 1 : 0;
      // Where the plan cannot be met, the cheapest case will do.
      const double score = drawn->as_planned
                               ? fitness(*drawn, aim) + tally_.novelty(drawn->trial.choices()) * (1 - drawn->cost / 8)
                               : -1 - drawn->cost;
      if (best && score <= best_score) continue;
      best = std::move(drawn->trial);
      best_score = score;
    }
    if (!best) best = make(own_sizes_, aim, random);
    if (!best) best = make(own_sizes_, {.dtype = aim.dtype}, random);
    if (!best) return {};
    tally_.add(best->choices());
    return best->settings();
  }

 private:
  std::optional<Trial> make(const Settings& settings, const Aim& aim, const Random& random) const {
    return Trial::make(subject_, Chooser(settings, [&](const Choice& choice) { return answer(choice, aim, random); }));
  }

  // Those that some input can hold.
  std::vector<Profile> held_profiles(Random& random) const {
    std::set<Profile> found;
    for (int sample = 0; sample < 16; ++sample) {
      const DType dtype = subject_.dtypes[sample % subject_.dtypes.size()];
      const std::optional<Trial> trial = make(own_sizes_, {.dtype = dtype}, random.fork(sample));
      for (const Choice& choice : trial ? trial->choices() : std::vector<Choice>()) {
        if (choice.key.kind != ChoiceKind::values) continue;
        for (const Index option : choice.options) found.insert(static_cast<Profile>(option));
      }
    }
    return {found.begin(), found.end()};
  }

  std::optional<SizedTrial> candidate(const Aim& aim, const Random& random) const {
    const std::optional<Trial> base = make(own_sizes_, aim, random);
    if (!base) return std::nullopt;
    const std::optional<Settings> others = other_inputs(*base, aim, random.fork("spread"));
    const auto remake = [&](Settings sizes) {
      if (others) sizes.insert(others->begin(), others->end());
      return make(sizes, aim, random);
    };
    std::optional<SizedTrial> sized = apply_size_plan(aim.sizes, *base, remake, random.fork("sizes"));
    if (sized && aim.is_about_values) sized->as_planned = sized->as_planned && others && sized->trial.entries() >= 8;
    return sized;
  }

  const Subject& subject_;
  Settings own_sizes_;
  Random random_;
  AimRotation aims_;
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

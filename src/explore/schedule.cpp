#include "explore/schedule.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "explore/pair_tally.hpp"
#include "explore/size_plan.hpp"
#include "tensor/error.hpp"

namespace opvet {
namespace {

constexpr int kCandidates = 10;
constexpr int kMostAttempts = 60;

using enum SizePlan;
constexpr std::array kShapeRotation{distinct,  tile,  few,   thousands, empty, tile,      tiles,    equal, tile,
                                    very_long, ones,  tile,  few,       empty, thousands, tile,     tiles, distinct,
                                    tile,      equal, empty, thousands, tile,  tiles,     very_long};
constexpr std::array kValueRotation{medium, small, tile, medium, small};

// Which inputs get the profile of a case. The others stay plain.
enum class Spread : std::uint8_t { all, first, one };

// What is fixed of a case before its candidates are drawn.
struct Aim {
  SizePlan sizes = small;
  Index turn = 0;
  DType dtype = DType::float32;
  Profile profile = Profile::plain;
  Spread spread = Spread::all;
  bool is_about_values = false;
  bool is_packed = true;
};

Index any_option(const Choice& choice, Random random) {
  return choice.options[random.integer(0, std::ssize(choice.options) - 1)];
}

// One candidate's answers. Each depends on the choice's name alone, so it stays when sizes change.
Index answer(const Choice& choice, const Aim& aim, const Random& candidate) {
  Random random = candidate.fork(static_cast<std::uint64_t>(choice.key.kind)).fork(choice.key.name);
  const bool has_long_sums = aim.sizes >= thousands;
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
      return has_long_sums && aim.turn % 5 != 4 ? 1 : any_option(choice, random);
    case ChoiceKind::order:
    case ChoiceKind::digits:
      return choice.options.back();
    default:
      return any_option(choice, random);
  }
}

// The inputs of the trial that go back to plain values. Nothing where no input has the profile.
std::optional<Settings> plain_inputs(const Trial& trial, Spread spread, Random random) {
  std::vector<ChoiceKey> holders;
  for (const Choice& choice : trial.choices()) {
    if (choice.key.kind == ChoiceKind::values && choice.value != 0) holders.push_back(choice.key);
  }
  if (holders.empty()) return std::nullopt;
  if (spread == Spread::one) shuffle_portably(holders, random);
  Settings plain;
  for (std::size_t i = 1; i < holders.size() && spread != Spread::all; ++i) plain[holders[i]] = 0;
  return plain;
}

class Scheduler {
 public:
  Scheduler(const Subject& subject, std::uint64_t seed)
      : subject_(subject), own_sizes_(subject.own_sizes()), random_(Random(seed).fork(subject.name)) {
    Random start = random_.fork("start");
    for (Index& turn : turns_) turn = start.integer(0, 1000);
    offset_ = start.integer(0, 1000);
    find_profiles(start);
  }

  Settings next(int number) {
    const Random random = random_.fork(number);
    const Aim aim =
        number % 2 == 0 || profiles_.empty() ? shape_aim(number / 2, random) : value_aim(number / 2, random);
    std::optional<Trial> best;
    double best_score = 0;
    for (int attempt = 0, good = 0; attempt < kMostAttempts && good < kCandidates; ++attempt) {
      std::optional<SizedTrial> drawn = candidate(aim, random.fork(attempt));
      if (!drawn) continue;
      good += drawn->as_planned ? 1 : 0;
      // Where the plan cannot be met, the cheapest case will do.
      const double score =
          drawn->as_planned ? tally_.novelty(drawn->trial.choices()) : -static_cast<double>(drawn->trial.entries());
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
  void find_profiles(Random& random) {
    std::set<Index> found;
    for (int sample = 0; sample < 16; ++sample) {
      const std::optional<Trial> trial = make(own_sizes_, {.dtype = dtype_at(sample)}, random.fork(sample));
      for (const Choice& choice : trial ? trial->choices() : std::vector<Choice>()) {
        if (choice.key.kind == ChoiceKind::values) found.insert(choice.options.begin() + 1, choice.options.end());
      }
    }
    for (const Index profile : found) profiles_.push_back(static_cast<Profile>(profile));
    shuffle_portably(profiles_, random);
  }

  DType dtype_at(Index turn) const { return subject_.dtypes[turn % std::ssize(subject_.dtypes)]; }

  Aim shape_aim(Index number, Random random) {
    Aim aim{.sizes = kShapeRotation.at(number % kShapeRotation.size())};
    aim.turn = turns_.at(static_cast<std::size_t>(aim.sizes))++;
    aim.dtype = dtype_at(aim.turn);
    aim.is_packed = random.integer(0, 4) < (aim.sizes >= thousands ? 3 : 2);
    // Sums of one sign grow, and so show a narrow accumulator; padding with zeros shows among negative values.
    constexpr std::array kProfiles{Profile::plain, Profile::positive, Profile::plain, Profile::negative, Profile::junk};
    const Index round = aim.turn / std::ssize(subject_.dtypes);
    if (aim.sizes >= thousands) {
      aim.profile = kProfiles.at(round % 4);
    } else if (aim.sizes != empty) {
      aim.profile = kProfiles.at(random.integer(0, 4));
    }
    return aim;
  }

  // Each profile meets each dtype, and then again at other sizes.
  Aim value_aim(Index number, Random random) const {
    const Index place = number % std::ssize(profiles_);
    const Index round = number / std::ssize(profiles_);
    constexpr std::array kSpreads{Spread::all, Spread::first, Spread::all, Spread::one, Spread::first};
    return {.sizes = kValueRotation.at((round + place / 4) % kValueRotation.size()),
            .turn = random.integer(0, 1000),
            .dtype = dtype_at(round + place + offset_),
            .profile = profiles_[place],
            .spread = kSpreads.at((round + place) % kSpreads.size()),
            .is_about_values = true,
            .is_packed = random.integer(0, 3) > 0};
  }

  std::optional<SizedTrial> candidate(const Aim& aim, const Random& random) const {
    const std::optional<Trial> base = make(own_sizes_, aim, random);
    if (!base) return std::nullopt;
    const std::optional<Settings> plain = plain_inputs(*base, aim.spread, random.fork("spread"));
    const auto remake = [&](Settings sizes) {
      if (plain) sizes.insert(plain->begin(), plain->end());
      return make(sizes, aim, random);
    };
    std::optional<SizedTrial> sized = apply_size_plan(aim.sizes, aim.turn, *base, remake, random.fork("sizes"));
    if (sized && aim.is_about_values) sized->as_planned = sized->as_planned && plain && sized->trial.entries() >= 8;
    return sized;
  }

  const Subject& subject_;
  Settings own_sizes_;
  Random random_;
  std::array<Index, kSizePlanCount> turns_{};
  Index offset_ = 0;
  std::vector<Profile> profiles_;
  PairTally tally_;
};

}  // namespace

std::vector<Settings> schedule(const Subject& subject, int count, std::uint64_t seed) {
  Scheduler scheduler(subject, seed);
  std::vector<Settings> cases;
  for (int number = 0; number < count; ++number) {
    cases.push_back(scheduler.next(number));
    if (cases.back().empty()) throw InputError(subject.suite + "/" + subject.name + ": no variant of it is valid");
  }
  return cases;
}

}  // namespace opvet

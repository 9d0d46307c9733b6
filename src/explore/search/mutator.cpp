#include "explore/search/mutator.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "explore/schedule/size_plan.hpp"
#include "explore/search/lengths.hpp"
#include "explore/subjects/size_model.hpp"

namespace opvet::explorer {
namespace {

using enum Profile;

// The chance that a choice changes. A few changes keep what the parent has reached, and many make rare things meet.
constexpr std::array kRates{0.2, 0.4, 0.7};
// Layouts and values have more choices than sizes and flags do, and each hides what the others would show.
constexpr double kRateOfInputChoices = 0.6;
// The share of the mutants that get all the numbers of one line of the code at once.
constexpr double kShareWithLine = 0.3;
// A choice whose changes are all refused still changes at this share of its rate.
constexpr double kLeastShareTaken = 0.15;

// Most mutants are small. Each of the others has a long axis, and their entries take half of the search's time.
constexpr Index kEntriesOfSmall = 16'000;
constexpr Index kEntriesOfLarge = 200'000;
constexpr Index kEntriesOfHuge = 2'500'000;
constexpr Index kTurnsPerLarge = 8;
constexpr Index kTurnsPerHuge = 96;
// Shorter lengths come often enough by chance. No block's size divides what is a little past a round number.
constexpr double kLeastStretch = 500;
constexpr Index kPastTwoBytes = 65'536;
constexpr Index kRemainderOfStretch = 3;
// In one large mutant of so many, an integer argument is the largest of 16 bits. Its product with a size passes 2^31.
constexpr Index kLargeMutantsPerLargeInteger = 4;
// A stretch is huge if its number is compared with, or stands in several lines.
constexpr std::size_t kLeastWeightOfHugeStretch = 3;
// In one small mutant of so many, the rows of an input lie far apart.
constexpr Index kMutantsPerFarLayout = 12;
const ChoiceKey kLargeMutant{ChoiceKind::family, "large"};  // only in the tallies

// What the inputs of the large mutants hold in turn, each the first that it can. Counts and sums grow where all values
// are alike, and indices reach their largest.
constexpr std::array<std::array<Profile, 2>, 6> kExtremes{
    {{constant, constant}, {plain, range_ends}, {positive, plain}, {ties, skewed}, {masked, plain}, {plain, plain}}};

// Where exponentials and products pass the thresholds and the sentinels of kernels. All are ordinary in every dtype.
constexpr std::array kPlantedScales{1e-2, 5.0, 12.0, 40.0, 90.0, 160.0};
// In this share of the mutants, all inputs hold one kind of values, so that they are equal, zero or large together.
constexpr double kShareWithOneProfile = 0.15;
constexpr std::array kSharedProfiles{near_number, near_number, near_number, at_number, ties, zeros,
                                     all_zero,    constant,    range_ends,  small,     wide, positive};

// No right kernel has a limit on these. The likelier ones stand twice.
constexpr std::array kOrdinaryProfiles{
    plain,          plain,      plain,          positive,        negative,    rising,        wide,
    wide,           far,        offset_up,      offset_down,     spikes,      uneven_slices, small,
    small,          zeros,      zeros,          all_zero,        ties,        ties,          constant,
    edges,          near_edges, minus_infinity, masked,          sorted,      only_edges,    skewed,
    empty_segments, range_ends, range_ends,     at_number,       near_number, unread_nan,    singular,
    repeated,       diagonal,   zero_pivot,     signed_diagonal, junk,        sparse,        banded,
    small_integers};

template <class Items>
auto any_of(const Items& items, Random& random) {
  return items[random.integer(0, std::ssize(items) - 1)];
}

bool has_option(const Choice& choice, Profile profile) {
  return std::ranges::count(choice.options, static_cast<Index>(profile)) > 0;
}

class Mutation {
 public:
  Mutation(const Mutator& mutator, const ExploredCase& parent, const Mutator::Numbers& numbers, Random random)
      : mutator_(mutator),
        parent_(parent),
        numbers_(numbers),
        own_(parent.subject().own_sizes()),
        random_(random),
        rate_(any_of(kRates, random_)) {
    for (const Choice& choice : parent.choices()) {
      if (choice.key.kind == ChoiceKind::size) axes_.push_back(choice);
    }
    shuffle_portably(axes_, random_);
    if (random_.uniform() < kShareWithOneProfile) extremes_ = {any_of(kSharedProfiles, random_), plain};
  }

  // One axis takes most of the entries, or two share them.
  void make_large(Index entries, Index turn) {
    if (axes_.empty()) return;
    most_entries_ = entries;
    changed_.insert(kLargeMutant);
    extremes_ = kExtremes.at(turn % kExtremes.size());
    const bool is_shared = axes_.size() > 1 && random_.integer(0, 2) == 0;
    pinned_[axes_[0].key] = long_length(is_shared ? entries / 64 : entries / 2, numbers_, random_);
    if (is_shared) pinned_[axes_[1].key] = long_length(entries / pinned_[axes_[0].key], numbers_, random_);
    if (turn % kLargeMutantsPerLargeInteger != 1) return;
    std::vector<Choice> integers = parent_.choices();
    std::erase_if(integers, [](const Choice& choice) {
      return choice.key.kind != ChoiceKind::pick || choice.openness != Openness::integer;
    });
    if (!integers.empty()) pinned_[any_of(integers, random_).key] = kPastTwoBytes / 2 - 1;
  }

  // All else stays as it is, since the path behind a threshold may need that too.
  void stretch(const ChoiceKey& axis, Index length, Index entries) {
    rate_ = 0;
    extremes_.reset();
    most_entries_ = entries;
    pinned_[axis] = length;
    // Lengths that were equal go on being so in half of the cases.
    if (random_.integer(0, 1) == 0) return;
    for (const ChoiceKey& equal : parent_.subject().once_equal_to(axis)) pinned_[equal] = length;
  }

  // As for `if width == 1152 and rows > 37`, which no single change makes true.
  void take_numbers_of_a_line() {
    if (numbers_.empty() || random_.uniform() >= kShareWithLine) return;
    std::vector<Choice> takers = parent_.choices();
    std::erase_if(takers, [&](const Choice& choice) {
      const bool takes = choice.key.kind == ChoiceKind::size || choice.openness != Openness::none;
      return !takes || choice.key.kind == ChoiceKind::detail || pinned_.contains(choice.key);
    });
    shuffle_portably(takers, random_);
    std::vector<double> line = any_of(numbers_, random_);
    shuffle_portably(line, random_);
    for (const double number : line) {
      const auto taker = std::ranges::find_if(takers, [&](const Choice& choice) {
        return !pinned_.contains(choice.key) && (choice.openness == Openness::coded || is_length(number));
      });
      if (taker == takers.end()) continue;
      const Index length = is_length(number) ? length_near(static_cast<Index>(number), random_) : 0;
      pinned_[taker->key] = taker->openness == Openness::coded ? code_of_number(number) : length;
      if (taker->key.kind == ChoiceKind::size)
        product_of_pinned_ = std::min(product_of_pinned_ * length, kEntriesOfHuge);
    }
    most_entries_ = std::clamp(4 * product_of_pinned_, most_entries_, std::max(most_entries_, 2 * kEntriesOfLarge));
  }

  std::optional<Mutator::Mutant> finish() {
    const auto answer = [this](const Choice& choice) { return value_for(choice); };
    std::optional<ExploredCase> explored = ExploredCase::make(parent_.subject(), Chooser(pinned_, answer));
    for (const bool spares_pinned : {true, false}) {
      while (explored && is_too_large(*explored)) {
        std::optional<ExploredCase> shorter = shortened(*explored, spares_pinned);
        if (!shorter) break;
        explored = std::move(shorter);
      }
    }
    // It may stay as large as its parent, whose parameters keep their shapes.
    if (!explored || !explored->is_within_max_entries() ||
        explored->input_entries() > std::max(most_entries_, parent_.input_entries()))
      return std::nullopt;
    for (const auto& [key, value] : pinned_) changed_.insert(key);
    return Mutator::Mutant{*explored, {changed_.begin(), changed_.end()}};
  }

 private:
  bool is_too_large(const ExploredCase& explored) const {
    return explored.input_entries() > most_entries_ || !explored.is_within_max_entries();
  }

  // Halving keeps a length even, or one past a power of two.
  std::optional<ExploredCase> shortened(const ExploredCase& explored, bool spares_pinned) {
    std::vector<Choice> axes = explored.choices();
    std::erase_if(axes, [&](const Choice& choice) {
      return choice.key.kind != ChoiceKind::size || choice.value < 2 || (spares_pinned && pinned_.contains(choice.key));
    });
    if (axes.empty()) return std::nullopt;
    // The longer of two, so that a long axis may stay while the others go.
    const Choice one = any_of(axes, random_);
    const Choice other = any_of(axes, random_);
    const Choice& axis = one.value > other.value ? one : other;
    return explored.with({{axis.key, (axis.value + 1) / 2}});
  }

  double any_number(Random& random) const { return numbers_.empty() ? 1 : any_of(any_of(numbers_, random), random); }

  double any_planted_number(Random& random) const {
    const double number = any_number(random);
    const bool is_usable = std::fabs(number) <= kPlantedScales.back() && number != 1;
    return is_usable && random.integer(0, 1) == 0 ? number : any_of(kPlantedScales, random);
  }

  Index any_length(const Choice& choice, Random& random) const {
    const Index other = axes_.empty() ? 1 : any_of(axes_, random).value;
    return drawn_length({.own = own_.contains(choice.key) ? own_.at(choice.key) : 2,
                         .other = other,
                         .of_code = any_number(random),
                         .may_be_zero = choice.options[0] == 0},
                        random);
  }

  Index any_profile(const Choice& choice, Random& random) const {
    std::vector<Profile> held(kOrdinaryProfiles.begin(), kOrdinaryProfiles.end());
    std::erase_if(held, [&](Profile profile) { return !is_ordinary(choice, profile); });
    return static_cast<Index>(any_of(held, random));
  }

  bool is_ordinary(const Choice& choice, Profile profile) const {
    if (!has_option(choice, profile) || std::ranges::count(kOrdinaryProfiles, profile) == 0) return false;
    if (profile != masked && profile != minus_infinity) return true;
    return parent_.subject().reference->takes_mask(parent_.graph().find_input(choice.key.name).value());
  }

  Index changed_value(const Choice& choice, Random& random) const {
    if (choice.key.kind == ChoiceKind::size) return any_length(choice, random);
    if (choice.key.kind == ChoiceKind::values) return any_profile(choice, random);
    if (choice.key.kind == ChoiceKind::layout && random.integer(0, 2) == 0) return choice.simplest();
    if (choice.openness == Openness::none || random.integer(0, 2) > 0) return any_of(choice.options, random);
    if (choice.openness == Openness::integer) return any_length(choice, random);
    return code_of_number(any_number(random));
  }

  Index value_for(const Choice& choice) {
    Random random = random_.fork(static_cast<std::uint64_t>(choice.key.kind)).fork(choice.key.name);
    const ChoiceKind kind = choice.key.kind;
    if (choice.key == kValueStream) return new_value_stream(random);
    if (choice.key == kPlantedNumber) return code_of_number(any_planted_number(random));
    if (choice.key == kCostly) return most_entries_ > kEntriesOfSmall ? 1 : 0;
    if (choice.key == kFarApart && rate_ > 0 && !extremes_ &&
        random.uniform() * kMutantsPerFarLayout < mutator_.share_taken(kFarApart)) {
      changed_.insert(choice.key);
      return random.integer(1, choice.options.back());
    }
    if (kind == ChoiceKind::family) return 0;
    if (kind == ChoiceKind::digits) return choice.options.back();
    if (kind == ChoiceKind::order) return std::min<Index>(choice.options.back(), 1);
    // Large and small cotangents are beyond the ordinary range.
    if (choice.key == kCotangentScale) return random.uniform() < rate_ / 2 ? 1 : 0;
    if (kind == ChoiceKind::values && extremes_) {
      const auto* held =
          std::ranges::find_if(*extremes_, [&](Profile one) { return one != plain && is_ordinary(choice, one); });
      return static_cast<Index>(held == extremes_->end() ? plain : *held);
    }
    const double rate =
        rate_ * mutator_.share_taken(choice.key) * (kind <= ChoiceKind::layout ? kRateOfInputChoices : 1);
    if (random.uniform() < rate) {
      changed_.insert(choice.key);
      return changed_value(choice, random);
    }
    const Index inherited = parent_.value_of(choice.key).value_or(choice.simplest());
    return kind == ChoiceKind::values && !is_ordinary(choice, static_cast<Profile>(inherited)) ? 0 : inherited;
  }

  const Mutator& mutator_;
  const ExploredCase& parent_;
  const Mutator::Numbers& numbers_;
  Settings own_;
  Random random_;
  double rate_;
  std::vector<Choice> axes_;  // of the parent, in a random order
  Settings pinned_;           // chosen for a reason, so that they are shortened last
  Index product_of_pinned_ = 1;
  Index most_entries_ = kEntriesOfSmall;
  std::optional<std::array<Profile, 2>> extremes_;
  std::set<ChoiceKey> changed_;
};

}  // namespace

std::optional<Mutator::Mutant> Mutator::mutate(const ExploredCase& parent, const Numbers& numbers, Index turn,
                                               Random random) const {
  Mutation mutation(*this, parent, numbers, random.fork("choices"));
  if (turn % kTurnsPerLarge == kTurnsPerLarge - 1 && random.uniform() < share_taken(kLargeMutant)) {
    const bool is_huge = turn % kTurnsPerHuge == kTurnsPerHuge - 1;
    mutation.make_large(is_huge ? kEntriesOfHuge : kEntriesOfLarge, turn / (is_huge ? kTurnsPerHuge : kTurnsPerLarge));
  }
  mutation.take_numbers_of_a_line();
  return mutation.finish();
}

std::optional<Mutator::Mutant> Mutator::next_stretch(const ExploredCase& own, const Numbers& numbers, Random random) {
  // A number comes as often as it is likely to matter.
  std::map<Index, std::size_t> weights{{kPastTwoBytes, 2}};
  for (const std::vector<double>& line : numbers) {
    for (const double number : line) {
      if (is_length(number) && number >= kLeastStretch) ++weights[static_cast<Index>(number)];
    }
  }
  std::vector<std::pair<Index, std::size_t>> lengths(weights.begin(), weights.end());
  std::ranges::stable_sort(lengths, std::greater(), [](const auto& one) { return one.second; });
  for (const auto& [length, weight] : lengths) {
    for (const Choice& axis : own.choices()) {
      if (axis.key.kind != ChoiceKind::size || axis.value > length || !stretched_.emplace(axis.key, length).second)
        continue;
      Mutation mutation(*this, own, numbers, random);
      mutation.stretch(axis.key, length + kRemainderOfStretch,
                       weight >= kLeastWeightOfHugeStretch ? kEntriesOfHuge : kEntriesOfLarge);
      return mutation.finish();
    }
  }
  return std::nullopt;
}

void Mutator::count_in(const Mutant& mutant, bool is_taken) {
  for (const ChoiceKey& key : mutant.changed) {
    ++tallies_[key].tried;
    tallies_[key].taken += is_taken ? 1 : 0;
  }
}

double Mutator::share_taken(const ChoiceKey& key) const {
  const Tally tally = tallies_.contains(key) ? tallies_.at(key) : Tally();
  return std::max(kLeastShareTaken, static_cast<double>(tally.taken) / tally.tried);
}

}  // namespace opvet::explorer

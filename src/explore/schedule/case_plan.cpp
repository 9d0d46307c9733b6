#include "explore/schedule/case_plan.hpp"

#include <algorithm>

namespace opvet::explorer {
namespace {

using enum SizePlan;
constexpr std::array kSizeRotation{distinct,  tile,  few,   thousands, empty,     aligned, tiles,    equal, tile,
                                   very_long, ones,  tile,  empty,     thousands, tile,    tiles,    few,   aligned,
                                   tile,      equal, empty, thousands, tile,      tiles,   very_long};
// The places in that rotation that get a band of row lengths, and several blocks in every direction.
constexpr std::size_t kBandPlace = 19;
constexpr std::size_t kBlocksPlace = 15;
// The catalogue's families have very long axes of their own. They leave its rotation fewer places, so this one goes to
// the limits between methods.
constexpr std::size_t kSecondVeryLongPlace = 24;
// An svd has the most results of the catalogue.
constexpr Index kMostResults = 3;

// The values of cases that are about sizes: mild ones, among which any wrong entry shows. Sums of one sign grow, which
// shows a narrow accumulator. Negative values show a kernel that pads with zeros.
constexpr std::array kShapeProfiles{Profile::plain,    Profile::positive, Profile::rising, Profile::plain,
                                    Profile::negative, Profile::junk,     Profile::rising};

// A kernel picks its method by the length of a row. Each limit between methods may be off by one, and each band
// between two limits has code of its own.
constexpr std::array<Index, 16> kLimits{1024, 257, 64, 513, 127, 256, 33, 1025, 128, 65, 512, 255, 129, 32, 1023, 17};
constexpr std::array<std::array<Index, 2>, 4> kBands{{{4096, 4096}, {2049, 4095}, {16'385, 20'000}, {1026, 2047}}};

// Each op starts its rotations at a random place up to this, so that ops and seeds do not all begin alike.
constexpr Index kLatestStart = 1000;

template <class Item, std::size_t Count>
Item take_next(const std::array<Item, Count>& items, Index& taken) {
  return items.at(taken++ % Count);
}

// Kernels lose these values in the remainder after the last whole block, so the length must leave one.
bool needs_remainder(Profile profile) {
  return profile == Profile::spikes || (profile >= Profile::nan && profile <= Profile::masked);
}

// Not those whose singular values repeat, as patterned ones do too. There a weighted sum of them has no gradient, and
// the oracle's noise does not cover all that a right kernel may give.
bool is_special_matrix(Profile profile) {
  return profile >= Profile::singular && profile <= Profile::zero_pivot && profile != Profile::repeated;
}

}  // namespace

PlanRotation::PlanRotation(const Subject& subject, Random random,
                           const std::function<std::vector<Profile>(Random&)>& held)
    : dtypes_(subject.dtypes), is_catalogue_(subject.spec.empty()) {
  for (Index& turn : turns_) turn = random.integer(0, kLatestStart);
  offset_ = random.integer(0, kLatestStart);
  const std::vector<Profile> found = held(random);
  for (const Profile profile : found) {
    // The cases about shapes have the mildest ones.
    if (profile > Profile::rising && !has_own_family(profile)) profiles_.push_back(profile);
  }
  // Blocked kernels often lose these in some blocks only.
  for (const Profile profile : {Profile::nan, Profile::masked}) {
    if (std::ranges::count(found, profile) > 0) profiles_.push_back(profile);
  }
  shuffle_portably(profiles_, random);
  for (Index* taken : {&limits_taken_, &bands_taken_, &widths_taken_}) *taken = random.integer(0, kLatestStart);
}

CasePlan PlanRotation::next(int number, Random random) {
  const bool is_about_values = number % 2 == 1 && !profiles_.empty();
  CasePlan plan = is_about_values ? value_plan(number / 2, random) : shape_plan(number / 2, random);
  if (is_about_values) {
    aim_value_plan(plan, random.fork("extension"));
  } else {
    aim_shape_plan(plan, number / 2, random.fork("extension"));
  }
  return plan;
}

CasePlan PlanRotation::shape_plan(Index number, Random random) {
  const std::size_t place = number % kSizeRotation.size();
  const SizePlan kind = is_catalogue_ && place == kSecondVeryLongPlace ? tile : kSizeRotation.at(place);
  const Index turn = turns_.at(static_cast<std::size_t>(kind))++;
  CasePlan plan{.sizes = {kind, turn}, .dtype = dtype_at(turn)};
  plan.is_packed = random.integer(0, 4) < (kind >= thousands ? 3 : 2);
  plan.is_focused = kind < medium && random.integer(0, 2) == 0;
  const Index round = turn / std::ssize(dtypes_);
  if (kind == thousands) {
    plan.long_axis = std::array{LongAxis::reduced, LongAxis::broadcast, LongAxis::any}.at(round % 3);
    plan.profile = round % 3 == 2 ? Profile::plain : Profile::positive;
  } else if (kind == very_long) {
    // The catalogue has too few of these to give each dtype both kinds of axis, so they alternate.
    if (is_catalogue_) plan.dtype = dtype_at(turn + turn / std::ssize(dtypes_));
    plan.long_axis = (is_catalogue_ ? turn : round) % 2 == 0 ? LongAxis::reduced : LongAxis::batched;
    plan.profile = turn % 3 == 0 ? Profile::rising : Profile::plain;
  } else if (kind != empty) {
    if (kind == tile && round % 2 == 0) plan.long_axis = LongAxis::reduced;
    if (kind == aligned || (kind == tiles && round % 3 > 0)) plan.long_axis = LongAxis::most_arithmetic;
    plan.profile = kShapeProfiles.at(turn % kShapeProfiles.size());
  }
  return plan;
}

// Each profile meets each dtype and each kind of size.
CasePlan PlanRotation::value_plan(Index number, Random random) const {
  const Index place = number % std::ssize(profiles_);
  const Index round = number / std::ssize(profiles_);
  constexpr std::array kSpreads{Spread::all, Spread::first, Spread::one, Spread::all, Spread::last};
  constexpr std::array kSizes{hundreds, hundreds, medium, hundreds, small};
  const std::size_t kind = (round + place / 4) % kSizes.size();
  CasePlan plan{.sizes = {kSizes.at(kind), round + place},
                .long_axis = kind == 1 ? LongAxis::batched : LongAxis::reduced,
                .dtype = dtype_at(round + place + offset_),
                .profile = profiles_[place],
                .spread = kSpreads.at((round + place) % kSpreads.size()),
                .is_about_values = true,
                .is_packed = random.integer(0, 3) > 0};
  // At such a matrix, often only one result has a gradient, and a backward has a formula of its own for it.
  // Each result has its turn alone, and then all together.
  if (is_catalogue_ && is_special_matrix(plan.profile))
    plan.forced[{ChoiceKind::focus, "outputs"}] = (round + 1) % (kMostResults + 1);
  return plan;
}

void PlanRotation::aim_shape_plan(CasePlan& plan, Index number, Random random) {
  const std::size_t place = number % kSizeRotation.size();
  const Index lap = number / std::ssize(kSizeRotation);
  SizeRequest& sizes = plan.sizes;
  if (place == kBandPlace) {
    const auto [low, high] = take_next(kBands, bands_taken_);
    sizes = {thousands, sizes.turn, {random.integer(low, high)}};
    plan.long_axis = LongAxis::only_reduced;
    plan.is_focused = false;
  } else if (place == kBlocksPlace) {
    // Several blocks in every direction: a cube, or many rows of a model's width.
    sizes.lengths = lap % 4 == 3 ? Shape{1024, 32} : Shape{128, 128, 128};
    for (Index& length : sizes.lengths) length += random.integer(1, 15);
    plan.long_axis = LongAxis::most_arithmetic;
  } else if (sizes.plan == tile && sizes.turn % 3 != 0) {
    sizes.lengths = {take_next(kLimits, limits_taken_)};
    plan.long_axis = LongAxis::only_reduced;
  } else if (sizes.plan == tile) {
    plan.long_axis = LongAxis::any;
  } else if (sizes.plan == empty && lap % 2 == 0) {
    plan.long_axis = LongAxis::empty_with_results;
  }
  // The bands take one of the two `equal` places. The other would meet only half of the dtypes, so it goes by laps.
  if (kSizeRotation.at(place) == equal) plan.dtype = dtype_at(lap + offset_);
  // Rare choices add axes, and there are too few empty cases to try each of those too.
  plan.takes_rare_choices = sizes.plan <= tile && sizes.plan != empty && number % 2 == 0;
}

void PlanRotation::aim_value_plan(CasePlan& plan, Random random) {
  SizeRequest& sizes = plan.sizes;
  if (sizes.plan == hundreds && !needs_remainder(plan.profile) && random.integer(0, 1) == 0) {
    sizes.lengths = {take_next(kModelWidths, widths_taken_)};
    if (plan.long_axis == LongAxis::reduced) plan.long_axis = LongAxis::only_reduced;
  } else if (sizes.plan == medium && random.integer(0, 1) == 0) {
    sizes.lengths = {random.integer(33, 40), random.integer(33, 80)};
  } else if (sizes.plan == small && random.integer(0, 1) == 0) {
    sizes.plan = equal;
  }
  plan.takes_rare_choices = random.integer(0, 5) == 0;
}

}  // namespace opvet::explorer

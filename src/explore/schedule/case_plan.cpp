#include "explore/schedule/case_plan.hpp"

#include <algorithm>

namespace opvet::explorer {
namespace {

using enum SizePlan;
constexpr std::array kShapeRotation{distinct,  tile,  few,   thousands, empty,     aligned, tiles,    equal, tile,
                                    very_long, ones,  tile,  empty,     thousands, tile,    tiles,    few,   aligned,
                                    tile,      equal, empty, thousands, tile,      tiles,   very_long};
// The places in that rotation that edition 2 puts to other uses.
constexpr std::size_t kBandPlace = 19;
constexpr std::size_t kBlocksPlace = 15;

// The values of cases that are about shapes, which hide no entry. Sums of one sign grow, and so show a narrow
// accumulator; padding with zeros shows among negative values.
constexpr std::array kShapeProfiles{Profile::plain,    Profile::positive, Profile::rising, Profile::plain,
                                    Profile::negative, Profile::junk,     Profile::rising};

// A kernel picks its method by the length of a row. Each limit between methods may be off by one, and each band
// between two limits has code of its own.
constexpr std::array<Index, 16> kLimits{1024, 257, 64, 513, 127, 256, 33, 1025, 128, 65, 512, 255, 129, 32, 1023, 17};
constexpr std::array<std::array<Index, 2>, 4> kBands{{{4096, 4096}, {2049, 4095}, {16'385, 20'000}, {1026, 2047}}};
// The widths of real models, which leave no remainder.
constexpr std::array<Index, 11> kWidths{768, 128, 1024, 192, 512, 96, 2048, 256, 384, 1280, 320};

template <class Item, std::size_t Count>
Item take_next(const std::array<Item, Count>& items, Index& taken) {
  return items.at(taken++ % Count);
}

// A remainder after the last whole block is where these get lost.
bool needs_remainder(Profile profile) {
  return profile == Profile::spikes || (profile >= Profile::nan && profile <= Profile::masked);
}

}  // namespace

AimRotation::AimRotation(std::vector<DType> dtypes, int edition, Random random,
                         const std::function<std::vector<Profile>(Random&)>& held)
    : dtypes_(std::move(dtypes)), edition_(edition) {
  for (Index& turn : turns_) turn = random.integer(0, 1000);
  offset_ = random.integer(0, 1000);
  const std::vector<Profile> found = held(random);
  for (const Profile profile : found) {
    // The cases about shapes have the mildest ones.
    if (profile > Profile::rising && first_edition_with(profile) <= edition) profiles_.push_back(profile);
  }
  // Blocked kernels often lose these in some blocks only.
  for (const Profile profile : {Profile::nan, Profile::masked}) {
    if (std::ranges::count(found, profile) > 0) profiles_.push_back(profile);
  }
  shuffle_portably(profiles_, random);
  for (Index* taken : {&limits_taken_, &bands_taken_, &widths_taken_}) *taken = random.integer(0, 1000);
}

Aim AimRotation::next(int number, Random random) {
  const bool is_about_values = number % 2 == 1 && !profiles_.empty();
  Aim aim = is_about_values ? value_aim(number / 2, random) : shape_aim(number / 2, random);
  if (edition_ == 1) return aim;
  is_about_values ? extend_value_aim(aim, random.fork("extension"))
                  : extend_shape_aim(aim, number / 2, random.fork("extension"));
  return aim;
}

Aim AimRotation::shape_aim(Index number, Random random) {
  const SizePlan plan = kShapeRotation.at(number % kShapeRotation.size());
  const Index turn = turns_.at(static_cast<std::size_t>(plan))++;
  Aim aim{.sizes = {plan, turn}, .dtype = dtype_at(turn)};
  aim.is_packed = random.integer(0, 4) < (plan >= thousands ? 3 : 2);
  aim.is_focused = plan < medium && random.integer(0, 2) == 0;
  const Index round = turn / std::ssize(dtypes_);
  if (plan == thousands) {
    aim.direction = std::array{Direction::deep, Direction::fanned, Direction::any}.at(round % 3);
    aim.profile = round % 3 == 2 ? Profile::plain : Profile::positive;
  } else if (plan == very_long) {
    aim.direction = round % 2 == 0 ? Direction::deep : Direction::broad;
    aim.profile = turn % 3 == 0 ? Profile::rising : Profile::plain;
  } else if (plan != empty) {
    if (plan == tile && round % 2 == 0) aim.direction = Direction::deep;
    if (plan == aligned || (plan == tiles && round % 3 > 0)) aim.direction = Direction::dense;
    aim.profile = kShapeProfiles.at(turn % kShapeProfiles.size());
  }
  return aim;
}

// Each profile meets each dtype and each kind of size.
Aim AimRotation::value_aim(Index number, Random random) const {
  const Index place = number % std::ssize(profiles_);
  const Index round = number / std::ssize(profiles_);
  constexpr std::array kSpreads{Spread::all, Spread::first, Spread::one, Spread::all, Spread::last};
  constexpr std::array kSizes{hundreds, hundreds, medium, hundreds, small};
  const std::size_t kind = (round + place / 4) % kSizes.size();
  return {.sizes = {kSizes.at(kind), round + place},
          .direction = kind == 1 ? Direction::broad : Direction::deep,
          .dtype = dtype_at(round + place + offset_),
          .profile = profiles_[place],
          .spread = kSpreads.at((round + place) % kSpreads.size()),
          .is_about_values = true,
          .is_packed = random.integer(0, 3) > 0};
}

void AimRotation::extend_shape_aim(Aim& aim, Index number, Random random) {
  const std::size_t place = number % kShapeRotation.size();
  const Index lap = number / std::ssize(kShapeRotation);
  SizeAim& sizes = aim.sizes;
  if (place == kBandPlace) {
    const auto [low, high] = take_next(kBands, bands_taken_);
    sizes = {thousands, sizes.turn, {random.integer(low, high)}};
    aim.direction = Direction::row;
    aim.is_focused = false;
  } else if (place == kBlocksPlace) {
    // Several blocks in every direction: a cube, or many rows of a model's width.
    sizes.lengths = lap % 4 == 3 ? Shape{1024, 32} : Shape{128, 128, 128};
    for (Index& length : sizes.lengths) length += random.integer(1, 15);
    aim.direction = Direction::dense;
  } else if (sizes.plan == tile && sizes.turn % 3 != 0) {
    sizes.lengths = {take_next(kLimits, limits_taken_)};
    aim.direction = Direction::row;
  } else if (sizes.plan == tile) {
    aim.direction = Direction::any;
  } else if (sizes.plan == empty && lap % 2 == 0) {
    aim.direction = Direction::hollow;
  }
  // The `equal` that is left has one turn in two, and should still meet every dtype.
  if (kShapeRotation.at(place) == equal) aim.dtype = dtype_at(lap + offset_);
  // More axes would spread the few empty cases too thinly.
  aim.takes_rare_choices = sizes.plan <= tile && sizes.plan != empty && number % 2 == 0;
}

void AimRotation::extend_value_aim(Aim& aim, Random random) {
  SizeAim& sizes = aim.sizes;
  if (sizes.plan == hundreds && !needs_remainder(aim.profile) && random.integer(0, 1) == 0) {
    sizes.lengths = {take_next(kWidths, widths_taken_)};
    if (aim.direction == Direction::deep) aim.direction = Direction::row;
  } else if (sizes.plan == medium && random.integer(0, 1) == 0) {
    sizes.lengths = {random.integer(33, 40), random.integer(33, 80)};
  } else if (sizes.plan == small && random.integer(0, 1) == 0) {
    sizes.plan = equal;
  }
  aim.takes_rare_choices = random.integer(0, 5) == 0;
}

}  // namespace opvet::explorer

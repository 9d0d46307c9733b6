#include "explore/schedule/schedule.hpp"

namespace opvet::explorer {
namespace {

// Every eighth place is for the families, as long as they have cases left. The catalogue has more families, and gives
// them every fifth. They start again after 200 places.
constexpr int kPlacesPerFamilySlot = 8;
constexpr int kPlacesPerCatalogueFamilySlot = 5;
constexpr Index kPlacesPerLap = 200;

int places_per_slot(const Subject& subject) {
  return subject.spec.empty() ? kPlacesPerCatalogueFamilySlot : kPlacesPerFamilySlot;
}

Index slots_per_lap(const Subject& subject) { return kPlacesPerLap / places_per_slot(subject); }

}  // namespace

Schedule::Schedule(const Subject& subject, std::uint64_t seed)
    : subject_(subject),
      random_(Random(seed).fork(subject.stream_name())),
      drawer_(subject),
      family_drawer_(subject),
      plans_(subject, random_.fork("start"), [this](Random& random) { return sample_subject(random); }) {
  const Settings bounds = subject.declared_bounds();
  if (bounds.size() > 1) bounds_left_.push_back(bounds);
  for (const auto& bound : bounds) bounds_left_.push_back({bound});
}

// Finds the families that apply, and gives the profiles that some input can hold.
std::vector<Profile> Schedule::sample_subject(Random& random) {
  const std::map<ChoiceKey, std::set<Index>> choices = drawer_.sampled_choices(random);
  families_ = families_of(subject_, choices);
  for (Index turn = 0; turn < slots_per_lap(subject_); ++turn) {
    for (std::size_t family = 0; family < families_.size(); ++family) {
      if (turn < families_[family].count) family_turns_.push_back({family, turn});
    }
  }
  std::set<Profile> held;
  for (const auto& [key, options] : choices) {
    if (key.kind != ChoiceKind::values) continue;
    for (const Index option : options) held.insert(static_cast<Profile>(option));
  }
  return {held.begin(), held.end()};
}

std::optional<ExploredCase> Schedule::next() {
  std::optional<ExploredCase> explored;
  if (++places_ % places_per_slot(subject_) == 0) explored = next_of_family(places_ / places_per_slot(subject_) - 1);
  if (!explored && places_ % 2 == 0) explored = next_at_bounds();
  return explored ? explored : next_of_rotation();
}

// A user declares a bound because the kernel changes or ends there, so each comes early, and then all at once.
std::optional<ExploredCase> Schedule::next_at_bounds() {
  if (bounds_left_.empty()) return std::nullopt;
  const CasePlan plan{.sizes = {.plan = SizePlan::thousands, .lengths = {2}},
                      .dtype = subject_.dtypes[bounds_left_.size() % subject_.dtypes.size()],
                      .forced = bounds_left_.back()};
  bounds_left_.pop_back();
  return family_drawer_.best_for(plan, random_.fork("bounds").fork(bounds_left_.size()));
}

std::optional<ExploredCase> Schedule::next_of_family(Index slot) {
  if (slot % slots_per_lap(subject_) >= std::ssize(family_turns_)) return std::nullopt;
  const FamilyTurn place = family_turns_[slot % slots_per_lap(subject_)];
  const Family& family = families_[place.family];
  const Index turn = slot / slots_per_lap(subject_) * family.count + place.turn;
  Random random = random_.fork(family.name).fork(turn);
  const CasePlan plan = family.plan(turn, random);
  std::optional<ExploredCase> explored = family_drawer_.best_for(plan, random);
  if (explored) family_drawer_.count_in(*explored);
  return explored;
}

std::optional<ExploredCase> Schedule::next_of_rotation() {
  const int number = rotated_++;
  const Random random = random_.fork(number);
  if (number == 0 && subject_.given_dtype) {
    std::optional<ExploredCase> given = drawer_.at_own_sizes({.dtype = *subject_.given_dtype}, random);
    if (given && given->is_within_max_entries()) return given;
  }
  const CasePlan plan = plans_.next(number, random);
  std::optional<ExploredCase> best = drawer_.best_for(plan, random);
  if (!best) best = drawer_.at_own_sizes(plan, random);
  if (!best) best = drawer_.at_own_sizes({.dtype = plan.dtype}, random);
  if (!best || !best->is_within_max_entries()) return std::nullopt;
  drawer_.count_in(best.value());
  return with_overlaid_families(best.value(), random);
}

}  // namespace opvet::explorer

#include "explore/schedule/families.hpp"

#include <algorithm>

#include "explore/schedule/catalogue_families.hpp"

namespace opvet::explorer {
namespace {

// Callers often pass these. Left to chance, 50 variants of a user's case can miss one.
constexpr std::array kCommonViews{Layout::transposed, Layout::strided, Layout::sliced_last};
// Divide-and-conquer methods start at an order of 16 to 32, and divide again at each doubling.
constexpr std::array<Index, 8> kMatrixOrders{24, 33, 20, 48, 27, 64, 40, 128};
// Beyond this order, the oracle's gradient of a factorisation takes seconds.
constexpr Index kMostOrderWithGradient = 33;
// A third derivative takes a Hessian product for each of a few directions.
constexpr Index kMostEntriesOfThirdOrder = 32;
// Forward mode takes an oracle for each input, so larger cases leave it out.
constexpr Index kMostEntriesOfForwardMode = 20'000;

// The least of the last two lengths of the input that has this profile.
Index order_of_matrices(const ExploredCase& explored, Profile profile) {
  const Graph& graph = explored.graph();
  for (const ValueId input : graph.inputs) {
    const Shape& shape = graph.type_of(input).shape;
    if (explored.value_of({ChoiceKind::values, graph.name_of(input)}) == static_cast<Index>(profile))
      return std::min(shape.back(), shape.end()[-2]);
  }
  return 0;
}

class FamilyList {
 public:
  FamilyList(const Subject& subject, const Choices& choices) : subject_(subject), choices_(choices) {
    if (!subject.spec.empty()) add_views();
    add_profile("unread entries", Profile::unread_nan, 6, {SizePlan::medium, SizePlan::hundreds});
    add_profile("empty segments", Profile::empty_segments, 4, {SizePlan::small, SizePlan::medium});
    add_profile("skewed indices", Profile::skewed, 3, {SizePlan::hundreds, SizePlan::thousands, SizePlan::medium});
    add_profile("at max_abs", Profile::at_max_abs, 3, {SizePlan::hundreds});
    add_profile("at min_abs", Profile::at_min_abs, 2, {SizePlan::hundreds});
    add_patterned_matrices();
    add_zero_attribute();
    add_optional_inputs();
    if (!subject.spec.empty()) return;
    for (Family& family : catalogue_families(subject, choices)) add(std::move(family.name), family.count, family.plan);
  }

  std::vector<Family> families;

 private:
  void add(std::string name, Index count, const std::function<CasePlan(Index, Random&)>& plan) {
    if (count == 0) return;
    // The dtypes take turns, unless the plan forces one.
    const auto with_dtype = [plan, dtypes = subject_.dtypes](Index turn, Random& random) {
      CasePlan made = plan(turn, random);
      made.dtype = dtypes[turn % std::ssize(dtypes)];
      made.sizes.turn = turn;
      return made;
    };
    families.push_back({std::move(name), static_cast<int>(count), with_dtype});
  }

  void add_profile(std::string name, Profile profile, int count, const std::vector<SizePlan>& sizes) {
    add(std::move(name), holds(choices_, profile) ? count : 0, [=](Index turn, Random&) {
      return CasePlan{.sizes = {sizes[turn % std::ssize(sizes)]}, .profile = profile, .is_about_values = true};
    });
  }

  // A user's case has few variants, and a wrong stride is the commonest fault. Neighbours get different views, since a
  // kernel may be right where all its inputs lie alike.
  void add_views() {
    const std::vector<ChoiceKey> inputs = keys_of_kind(choices_, ChoiceKind::layout);
    add("views", inputs.empty() ? 0 : std::ssize(kCommonViews), [=, sizes = subject_.own_sizes()](Index turn, Random&) {
      CasePlan plan{.sizes = {SizePlan::distinct}};
      for (const auto& [key, value] : sizes) {
        if (key.kind != ChoiceKind::size) plan.forced[key] = value;
      }
      for (const ChoiceKey& input : inputs) {
        if (input.name != kCotangentName)
          plan.forced[input] = static_cast<Index>(kCommonViews.at(turn++ % kCommonViews.size()));
      }
      return plan;
    });
  }

  void add_patterned_matrices() {
    add("patterned matrices", holds(choices_, Profile::sparse) ? std::ssize(kMatrixOrders) : 0,
        [](Index turn, Random& random) {
          const Index order = kMatrixOrders.at(turn % kMatrixOrders.size());
          const Profile profile = std::array{Profile::sparse, Profile::banded, Profile::small_integers}.at(turn % 3);
          CasePlan plan{
              .sizes = {.plan = SizePlan::medium, .lengths = {order, order + random.integer(0, 1) * 3}},
              .profile = profile,
              .is_about_values = true,
              .fits = [=](const ExploredCase& explored) { return order_of_matrices(explored, profile) >= order; }};
          plan.sizes.room = std::max(1.0, static_cast<double>(order * order * order) / 30'000);
          if (order > kMostOrderWithGradient) plan.forced[{ChoiceKind::order}] = 0;
          return plan;
        });
  }

  void add_zero_attribute() {
    const std::vector<ChoiceKey> flags = keys_of_kind(choices_, ChoiceKind::attribute);
    const ChoiceKey zero{ChoiceKind::family, kZeroAttribute};
    add(kZeroAttribute, choices_.contains(zero) ? 4 : 0, [=](Index turn, Random&) {
      CasePlan plan{.sizes = {SizePlan::small}, .forced = {{zero, 1}}};
      for (std::size_t i = 0; i < std::min<std::size_t>(flags.size(), 2); ++i) plan.forced[flags[i]] = turn >> i & 1;
      return plan;
    });
  }

  // A second backward has a branch for each input that may be absent.
  void add_optional_inputs() {
    const std::vector<ChoiceKey> inputs = keys_of_kind(choices_, ChoiceKind::presence);
    const DType widest = std::ranges::min(subject_.dtypes, {}, unit_roundoff);
    add("optional inputs", inputs.empty() ? 0 : Index{1} << inputs.size(), [=](Index turn, Random&) {
      CasePlan plan{.sizes = {SizePlan::few},
                    .forced = {{kThirdOrder, 1}, {{ChoiceKind::dtype}, static_cast<Index>(widest)}},
                    .fits = [](const ExploredCase& explored) { return explored.longest_reduction() > 2; }};
      for (std::size_t i = 0; i < inputs.size(); ++i) plan.forced[inputs[i]] = turn >> i & 1;
      return plan;
    });
  }

  const Subject& subject_;
  const Choices& choices_;
};

// Half of the cases that have layouts get a view, such as a slice or channels-last.
void add_further_layouts(const ExploredCase& explored, Random random, Settings& changes) {
  if (random.bits() % 2 == 0) return;
  for (const Choice& choice : explored.choices()) {
    const auto first = std::ranges::upper_bound(choice.options, static_cast<Index>(Layout::broadcast));
    if (choice.key.kind != ChoiceKind::layout || first == choice.options.end()) continue;
    const bool has_no_earlier = first - choice.options.begin() < 2;
    if (choice.value != static_cast<Index>(Layout::broadcast) && (choice.value != 0 || has_no_earlier))
      changes[choice.key] = first[random.integer(0, choice.options.end() - first - 1)];
  }
}

}  // namespace

std::vector<ChoiceKey> keys_of_kind(const Choices& choices, ChoiceKind kind) {
  std::vector<ChoiceKey> keys;
  for (const auto& choice : choices) {
    if (choice.first.kind == kind) keys.push_back(choice.first);
  }
  return keys;
}

bool holds(const Choices& choices, Profile profile) {
  return std::ranges::any_of(choices, [&](const auto& choice) {
    return choice.first.kind == ChoiceKind::values && choice.second.contains(static_cast<Index>(profile));
  });
}

std::vector<Family> families_of(const Subject& subject, const Choices& choices) {
  return FamilyList(subject, choices).families;
}

ExploredCase with_overlaid_families(const ExploredCase& explored, const Random& random) {
  Settings changes;
  add_further_layouts(explored, random.fork("further layouts"), changes);
  if (explored.value_of(kThirdOrder) && explored.input_entries() <= kMostEntriesOfThirdOrder &&
      random.fork(kThirdOrder.name).bits() % 2 == 0)
    changes[kThirdOrder] = 1;
  if (explored.value_of(kForwardMode) && explored.entries() <= kMostEntriesOfForwardMode &&
      random.fork(kForwardMode.name).bits() % 2 == 0)
    changes[kForwardMode] = 1;
  if (explored.value_of(kInPlace) && random.fork(kInPlace.name).bits() % 2 == 0) changes[kInPlace] = 1;
  return changes.empty() ? explored : explored.with(changes).value_or(explored);
}

}  // namespace opvet::explorer

#include "explore/schedule/size_plan.hpp"

#include <algorithm>
#include <array>

namespace opvet::explorer {
namespace {

struct SizeBudget {
  double entries;
  double work;
  std::size_t long_axes;
};

// In the order of SizePlan. They keep 200 cases of an op to a few seconds.
constexpr std::array<SizeBudget, kSizePlanCount> kSizeBudgets{{
    {64, 1e5, 0},
    {1'000, 1e5, 0},
    {1'000, 1e5, 1},
    {1'000, 1e5, 0},
    {4'000, 3e5, 0},
    {4'000, 3e5, 0},
    {20'000, 1e6, 8},
    {10'000, 1e6, 2},
    {10'000, 3e5, 1},
    {12'000, 1e6, 1},
    {60'000, 7e6, 3},
    {50'000, 2e6, 1},
    {300'000, 2e7, 1},
}};

// A user's op may have many inputs and wide rows. Once its other axes are as short as they can be, its long axis stays
// at up to this many times the budget.
constexpr double kRoomOfOwnOp = 8;

// Lengths that are chosen for a reason get more room, so that they stay as they are.
SizeBudget budget_of(const SizeRequest& request) {
  SizeBudget budget = kSizeBudgets.at(static_cast<std::size_t>(request.plan));
  budget.entries *= request.room;
  budget.work *= request.room;
  if (request.lengths.empty()) return budget;
  return {budget.entries * (request.plan == SizePlan::tiles ? 2 : 1), budget.work * 1.5, request.lengths.size()};
}

// Just past a power of two most often, since that has both a whole tile and a remainder.
Index around(Index power, Random& random) {
  constexpr std::array<Index, 6> kSteps{1, 1, 1, 0, 0, -1};
  const Index kind = random.integer(0, 7);
  return power + (kind < std::ssize(kSteps) ? kSteps.at(kind) : random.integer(2, power / 2));
}

Index long_length(SizePlan plan, Index turn, Random& random) {
  constexpr std::array<Index, 11> kPowers{1024, 64, 256, 16, 512, 128, 1024, 32, 256, 8, 512};
  switch (plan) {
    case SizePlan::empty:
      return 0;
    case SizePlan::aligned:
      return turn % 3 == 0 ? 32 : Index{16} << random.integer(0, 2);
    case SizePlan::medium:
      return random.integer(33, 80);
    case SizePlan::hundreds:
      return (Index{128} << turn % 3) + random.integer(1, 127);
    case SizePlan::tile:
      return around(kPowers.at(turn % kPowers.size()), random);
    case SizePlan::tiles:
      return around(Index{32} << std::array{0, 1, 1, 1, 2, 2, 3}.at(random.integer(0, 6)), random);
    case SizePlan::thousands:
      return turn % 3 == 0 ? around(Index{2048} << random.integer(0, 2), random) : random.integer(4100, 6000);
    default:
      return 65'536 + random.integer(1, 1500);
  }
}

std::vector<Index> short_lengths(SizePlan plan, std::size_t count, Random& random) {
  std::vector<Index> lengths(count, random.integer(2, 5));
  for (std::size_t i = 0; i < count && plan != SizePlan::equal; ++i) {
    const bool is_one =
        plan == SizePlan::ones ? random.integer(0, 2) > 0 : plan >= SizePlan::tile && random.integer(0, 4) == 0;
    const Index most = plan == SizePlan::small || plan == SizePlan::hundreds ? 7 : 4;
    lengths[i] = plan == SizePlan::distinct ? static_cast<Index>(i) + 2 : is_one ? 1 : random.integer(2, most);
  }
  return lengths;
}

// Keeps 2^k + 1 of that form. False where all are at `least`.
bool halve_longest(std::span<Choice> axes, Index least) {
  const auto longest = std::ranges::max_element(axes, {}, &Choice::value);
  if (longest == axes.end() || longest->value <= least) return false;
  longest->value = (longest->value + 1) / 2;
  return true;
}

// Never the first axis. False where the others are all short.
bool halve_last(std::span<Choice> axes) {
  for (std::size_t i = axes.size(); i > 1; --i) {
    if (halve_longest(axes.subspan(i - 1, 1), 2)) return true;
  }
  return false;
}

// A recipe may draw a length that no input then has.
bool shows_length(const Graph& graph, Index length) {
  return std::ranges::any_of(graph.inputs, [&](ValueId input) {
    return std::ranges::any_of(graph.type_of(input).shape,
                               [&](Index shown) { return length == 0 ? shown == 0 : shown >= length; });
  });
}

}  // namespace

std::optional<SizedCase> apply_size_plan(const SizeRequest& request, const ExploredCase& base,
                                         const std::function<std::optional<ExploredCase>(const Settings&)>& remake,
                                         Random random) {
  const SizePlan plan = request.plan;
  const SizeBudget budget = budget_of(request);
  std::vector<Choice> axes = base.choices();
  std::erase_if(axes, [](const Choice& choice) { return choice.key.kind != ChoiceKind::size; });
  shuffle_portably(axes, random);
  const std::vector<Index> lengths = short_lengths(plan, axes.size(), random);
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i].value = lengths[i];
  const std::size_t wanted = budget.long_axes == 3 ? random.integer(2, 3) : budget.long_axes;
  const std::span long_axes = std::span(axes).first(std::min(wanted, axes.size()));
  const std::span short_axes = std::span(axes).subspan(long_axes.size());
  for (std::size_t i = 0; i < long_axes.size(); ++i)
    long_axes[i].value = request.lengths.empty() ? long_length(plan, request.turn, random) : request.lengths[i];

  // A user's op may tie a length to an attribute or to another length, so some stay as they are.
  Settings kept = base.subject().own_sizes();
  std::erase_if(kept, [&](const auto&) { return random.integer(0, 3) > 0; });

  // Matrices without a batch have one length only, which must not crowd out the batches of them.
  bool as_planned = axes.size() >= std::min<std::size_t>(wanted, request.lengths.size() > 1 ? 2 : 1);
  bool lost_short_axes = false;
  const Reference* reference = base.subject().reference.get();
  const bool is_roomy = reference != nullptr;
  // The results of an op without a definition have no known size, and are taken to be as large as its inputs.
  const double entries_per_known = is_roomy && reference->source() != Reference::Source::ops ? 2 : 1;
  for (;;) {
    Settings sizes = kept;
    for (const Choice& axis : axes) sizes.emplace(axis.key, axis.value);
    std::optional<ExploredCase> explored = remake(sizes);
    if (!explored) return std::nullopt;
    const double cost = std::max(entries_per_known * static_cast<double>(explored->entries()) / budget.entries,
                                 work_of(explored->graph()) / budget.work);
    const bool is_too_large = !explored->is_within_max_entries();
    if (cost > 1 || is_too_large) {
      if (halve_longest(short_axes, 2)) continue;
      if (!request.lengths.empty() && halve_last(long_axes)) continue;
      if (long_axes.size() > 1 && halve_longest(long_axes, plan == SizePlan::aligned ? 8 : 40)) continue;
      lost_short_axes = true;
      if (halve_longest(short_axes, 1)) continue;
    }
    if (cost > (is_roomy ? kRoomOfOwnOp : 1) || is_too_large) {
      as_planned = as_planned && plan < SizePlan::thousands && plan != SizePlan::aligned;
      if (halve_longest(long_axes, 1)) continue;
      if (!kept.empty() || is_too_large) return std::nullopt;
    }
    Index longest = 0;
    for (const Choice& axis : long_axes) {
      as_planned = as_planned && shows_length(explored->graph(), axis.value);
      longest = std::max(longest, axis.value);
    }
    return SizedCase{std::move(*explored), as_planned, lost_short_axes, longest, is_roomy ? std::min(cost, 1.0) : cost};
  }
}

}  // namespace opvet::explorer

#include "explore/schedule/affordable.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "explore/subjects/cost_ladder.hpp"

namespace opvet::explorer {
namespace {

// The cost is measured up to this many times the limit, so that one measurement tells how much must go.
constexpr Index kMeasuredLimits = 8;
constexpr int kMostMeasurements = 4;

// Nothing where the baseline refuses it. A cost that is known to be ordinary counts as none.
std::optional<Index> cost_of(const ExploredCase& explored, Index limit) {
  try {
    const Reference& reference = *explored.subject().reference;
    const Case plain = explored.with_plain_values().realise("", 0);
    if (!is_known_to_cost_at_most(explored, kMostCostOfCase)) return reference.cost(plain, limit);
    return reference.answer(plain).refusal ? std::nullopt : std::optional<Index>(0);
  } catch (const InputError&) {
    return std::nullopt;  // its inputs have no values
  }
}

// Only its long axis needs more than an ordinary case may cost. The search tries cases that are large in several.
ExploredCase with_fewer_rows(ExploredCase explored, Index cost) {
  const auto longest_of = [](const ExploredCase& one) {
    Index longest = 0;
    for (const Choice& choice : one.choices())
      longest = std::max(longest, choice.key.kind == ChoiceKind::size ? choice.value : 0);
    return longest;
  };
  for (; cost > kMostCostOfCase; cost /= 2) {
    const std::optional<ExploredCase> shorter = with_an_axis_halved(explored, /*keeps_longest=*/true);
    if (!shorter || longest_of(*shorter) < longest_of(explored)) break;
    explored = *shorter;
  }
  return explored;
}

}  // namespace

std::optional<ExploredCase> with_an_axis_halved(const ExploredCase& explored, bool keeps_longest) {
  std::vector<Choice> axes = explored.choices();
  std::erase_if(axes, [](const Choice& choice) { return choice.key.kind != ChoiceKind::size || choice.value < 2; });
  std::ranges::stable_sort(axes, std::greater(), &Choice::value);
  if (keeps_longest && !axes.empty()) std::rotate(axes.begin(), axes.begin() + 1, axes.end());
  for (const Choice& axis : axes) {
    // The choice may lie far over the dim's max.
    for (Index length = axis.value; length > 1;) {
      length = (length + 1) / 2;
      std::optional<ExploredCase> shorter = explored.with({{axis.key, length}});
      if (shorter && shorter->entries() < explored.entries()) return shorter;
    }
  }
  return std::nullopt;
}

bool is_affordable(const ExploredCase& explored, Index limit) {
  const Reference* reference = explored.subject().reference.get();
  return reference == nullptr || !reference->is_baseline() || cost_of(explored, limit).value_or(0) <= limit;
}

std::optional<ExploredCase> made_affordable(ExploredCase explored, SizePlan plan) {
  const Reference* reference = explored.subject().reference.get();
  if (reference == nullptr || !reference->is_baseline()) return explored;
  const Index limit = plan >= SizePlan::thousands ? kMostCostOfLongCase : kMostCostOfCase;
  for (int measurement = 0; measurement < kMostMeasurements; ++measurement) {
    const std::optional<Index> cost = cost_of(explored, kMeasuredLimits * limit);
    if (!cost) return std::nullopt;
    if (*cost <= limit) return plan >= SizePlan::thousands ? with_fewer_rows(std::move(explored), *cost) : explored;
    for (Index left = std::min(*cost, kMeasuredLimits * limit); left > limit; left /= 2) {
      std::optional<ExploredCase> shorter =
          with_an_axis_halved(explored, plan >= SizePlan::hundreds && plan != SizePlan::tiles && measurement < 2);
      if (!shorter) return explored;
      explored = std::move(*shorter);
    }
  }
  return explored;
}

}  // namespace opvet::explorer

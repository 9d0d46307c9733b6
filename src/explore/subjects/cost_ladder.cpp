#include "explore/subjects/cost_ladder.hpp"

#include <algorithm>
#include <utility>

namespace opvet::explorer {
namespace {

// Each step makes a quadratic cost at most 20 times as large.
constexpr std::array<Index, 7> kCostLadder{17, 64, 260, 1030, 4100, 16'400, 70'000};
// A reference makes at least a few values of each entry of its inputs.
constexpr Index kLeastCostOfEntry = 2;
// Over the last step, a linear cost for each unit of length changes by less than this factor, even with a logarithm.
constexpr double kMostChangeOfSlope = 1.25;

// A real number, such as an epsilon, adds no work, and nor does doing without a gradient.
std::vector<Attrs::Item> attrs_that_cost(const ExploredCase& explored) {
  std::vector<Attrs::Item> items = explored.attrs().items();
  std::erase_if(items, [&](const Attrs::Item& item) {
    const auto drops_gradient = [&](const ScalarHint& hint) {
      return hint.name == item.first && !hint.gradient_of.empty() && hint.values == std::vector{AttrValue(false)};
    };
    return std::holds_alternative<double>(item.second) ||
           std::ranges::any_of(explored.subject().steering.hints, drops_gradient);
  });
  return items;
}

}  // namespace

CostOfLength climb_cost_ladder(const Subject& subject, const Dim& dim) {
  Index affordable = dim.size;
  Index shown = 0;
  double slope = 0;
  for (const Index length : kCostLadder) {
    if (length <= dim.size) continue;
    const std::optional<ExploredCase> trial =
        ExploredCase::make(subject, Chooser({{{ChoiceKind::size, dim.name}, length}}));
    if (!trial || std::exchange(shown, trial->entries()) == trial->entries()) continue;
    // No size plan makes a case so large, and each case is measured itself.
    if (trial->input_entries() > kMostCostOfLongCase / kLeastCostOfEntry) return {};
    const Index cost = subject.reference->cost(trial->realise(subject.name, 0), kMostCostOfLongCase).value_or(0);
    if (cost > kMostCostOfLongCase) return {.longest = affordable};
    affordable = length;
    const double before = std::exchange(slope, static_cast<double>(cost) / static_cast<double>(length));
    if (length == kCostLadder.back() && std::max(slope, before) < kMostChangeOfSlope * std::min(slope, before))
      return {.linear = LinearCost{slope, attrs_that_cost(*trial)}};
  }
  return {};
}

// Each term of the cost has each length at most once, and so is part of some length's slope.
std::optional<LinearCost> linear_cost_of_all(const std::vector<CostOfLength>& lengths) {
  std::optional<LinearCost> all;
  for (const CostOfLength& length : lengths) {
    if (!length.linear) return std::nullopt;
    all = {all.value_or(LinearCost()).per_product + length.linear->per_product, length.linear->attrs};
  }
  return all;
}

bool is_known_to_cost_at_most(const ExploredCase& explored, Index limit) {
  const std::optional<LinearCost>& linear = explored.subject().linear_cost;
  if (!linear || attrs_that_cost(explored) != linear->attrs) return false;
  double cost = linear->per_product;
  for (const Choice& choice : explored.choices()) {
    if (choice.key.kind == ChoiceKind::size) cost *= static_cast<double>(std::max<Index>(choice.value, 1));
  }
  return cost <= static_cast<double>(limit);
}

}  // namespace opvet::explorer

#include "explore/search/result_forecast.hpp"

#include <algorithm>
#include <numeric>

namespace opvet::explorer {
namespace {

std::vector<std::size_t> ranks_of_types(const TensorTypes& types) {
  std::vector<std::size_t> ranks(types.size());
  std::ranges::transform(types, ranks.begin(), [](const TensorType& type) { return type.shape.size(); });
  return ranks;
}

// The dtype of each, and then its lengths. A dtype is negative, so that it equals no length.
std::vector<Index> numbers_of_types(const TensorTypes& types) {
  std::vector<Index> numbers;
  for (const TensorType& type : types) {
    numbers.push_back(~static_cast<Index>(type.dtype));
    numbers.insert(numbers.end(), type.shape.begin(), type.shape.end());
  }
  return numbers;
}

}  // namespace

void ResultForecast::learn(const TensorTypes& inputs, const TensorTypes& results) {
  const std::vector<Index> given = numbers_of_types(inputs);
  const std::vector<Index> found = numbers_of_types(results);
  auto& [result_ranks, rules] = patterns_[ranks_of_types(inputs)];
  if (rules.empty()) {
    result_ranks = ranks_of_types(results);
    std::vector<std::size_t> all(given.size());
    std::iota(all.begin(), all.end(), 0);
    for (const Index number : found) rules.push_back({all, number});
  }
  if (ranks_of_types(results) != result_ranks) return;
  for (std::size_t i = 0; i < found.size(); ++i) {
    std::erase_if(rules[i].sources, [&](std::size_t source) { return given[source] != found[i]; });
    if (rules[i].constant != found[i]) rules[i].constant.reset();
  }
}

std::optional<TensorTypes> ResultForecast::guess(const TensorTypes& inputs) const {
  const auto is_lost = [](const Rule& rule) { return rule.sources.empty() && !rule.constant; };
  const auto pattern = patterns_.find(ranks_of_types(inputs));
  if (pattern == patterns_.end() || std::ranges::any_of(pattern->second.rules, is_lost)) return std::nullopt;
  const std::vector<Index> given = numbers_of_types(inputs);
  auto next = [&, rule = pattern->second.rules.begin()]() mutable {
    const Rule& one = *rule++;
    return one.sources.empty() ? one.constant.value_or(0) : given[one.sources[0]];
  };
  TensorTypes results;
  for (const std::size_t rank : pattern->second.result_ranks) {
    TensorType& type = results.emplace_back(TensorType{static_cast<DType>(~next()), Shape(rank)});
    for (Index& length : type.shape) length = next();
  }
  return results;
}

}  // namespace opvet::explorer

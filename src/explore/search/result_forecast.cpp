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
  if (rules_.empty()) {
    input_ranks_ = ranks_of_types(inputs);
    result_ranks_ = ranks_of_types(results);
    std::vector<std::size_t> all(given.size());
    std::iota(all.begin(), all.end(), 0);
    for (const Index number : found) rules_.push_back({all, number});
  }
  if (ranks_of_types(inputs) != input_ranks_ || ranks_of_types(results) != result_ranks_) return;
  for (std::size_t i = 0; i < found.size(); ++i) {
    std::erase_if(rules_[i].sources, [&](std::size_t source) { return given[source] != found[i]; });
    if (rules_[i].constant != found[i]) rules_[i].constant.reset();
  }
}

std::optional<TensorTypes> ResultForecast::guess(const TensorTypes& inputs) const {
  const auto is_lost = [](const Rule& rule) { return rule.sources.empty() && !rule.constant; };
  if (rules_.empty() || ranks_of_types(inputs) != input_ranks_ || std::ranges::any_of(rules_, is_lost))
    return std::nullopt;
  const std::vector<Index> given = numbers_of_types(inputs);
  auto next = [&, rule = rules_.begin()]() mutable {
    const Rule& one = *rule++;
    return one.sources.empty() ? one.constant.value_or(0) : given[one.sources[0]];
  };
  TensorTypes results;
  for (const std::size_t rank : result_ranks_) {
    TensorType& type = results.emplace_back(TensorType{static_cast<DType>(~next()), Shape(rank)});
    for (Index& length : type.shape) length = next();
  }
  return results;
}

}  // namespace opvet::explorer

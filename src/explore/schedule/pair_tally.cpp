#include "explore/schedule/pair_tally.hpp"

#include <algorithm>
#include <array>

#include "base/random.hpp"

namespace opvet::explorer {
namespace {

struct Feature {
  std::uint64_t hash;
  double weight;
};

std::vector<Feature> features_of(const std::vector<Choice>& choices) {
  constexpr std::array<Index, 7> kSizeClasses{0, 1, 8, 64, 256, 2047, 65'536};
  std::vector<Feature> features;
  std::uint64_t together = 0;
  for (const Choice& choice : choices) {
    const ChoiceKind kind = choice.key.kind;
    if (kind == ChoiceKind::order || kind == ChoiceKind::digits || kind == ChoiceKind::detail ||
        (choice.is_rare && choice.value == 0))
      continue;
    const bool is_size = kind == ChoiceKind::size;
    const Index value =
        is_size ? std::ranges::lower_bound(kSizeClasses, choice.value) - kSizeClasses.begin() : choice.value;
    const std::uint64_t hash =
        stable_hash(choice.key.name, stable_hash("", 16 * value + static_cast<std::uint64_t>(kind)));
    // What is unusual about a case matters most.
    const bool is_unusual =
        is_size ? choice.value == 0 || choice.value > 8 : (kind <= ChoiceKind::layout || choice.is_rare) && value > 0;
    features.push_back({hash, is_unusual ? (is_size ? 6.0 : 2.0) : kind == ChoiceKind::dtype ? 3.0 : 1.0});
    if (kind == ChoiceKind::attribute || kind == ChoiceKind::presence) together += hash;
  }
  // So that every combination of flags and optional inputs comes up.
  features.push_back({stable_hash("together", together), 3});
  return features;
}

// A feature paired with itself stands for it alone.
template <class Visit>
void visit_pairs(const std::vector<Choice>& choices, Visit visit) {
  const std::vector<Feature> features = features_of(choices);
  for (std::size_t i = 0; i < features.size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      visit(features[i].hash + features[j].hash, features[i].weight * features[j].weight * (i == j ? 3 : 1));
    }
  }
}

}  // namespace

double PairTally::novelty(const std::vector<Choice>& choices) const {
  double sum = 0;
  double weights = 0;
  visit_pairs(choices, [&](std::uint64_t pair, double weight) {
    const auto found = counts_.find(pair);
    sum += weight / (1 + (found == counts_.end() ? 0 : found->second));
    weights += weight;
  });
  return sum / weights;
}

void PairTally::add(const std::vector<Choice>& choices) {
  visit_pairs(choices, [&](std::uint64_t pair, double /*weight*/) { ++counts_[pair]; });
}

}  // namespace opvet::explorer

#include "judge/tiles/doubtful_ties.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace opvet {
namespace {

// A kernel treats its ties alike, so a few show a fault. Each costs some runs of the forward.
constexpr std::size_t kMostDoubts = 4;

}  // namespace

bool DoubtfulTies::Doubt::operator<(const Doubt& other) const {
  const auto order = [](const Doubt& one) {
    return std::tuple(-one.size, one.members[0].result, one.members[0].entry);
  };
  return order(*this) < order(other);
}

std::vector<TiedEntries> DoubtfulTies::members_of(const std::set<Doubt>& doubts) {
  std::vector<TiedEntries> all(doubts.size());
  std::ranges::transform(doubts, all.begin(), &Doubt::members);
  return all;
}

void DoubtfulTies::keep(std::set<Doubt>& doubts, Doubt doubt) {
  const std::scoped_lock lock(mutex_);
  doubts.insert(std::move(doubt));
  if (doubts.size() > kMostDoubts) doubts.erase(std::prev(doubts.end()));
}

void DoubtfulTies::add(const TiedEntries& entries) {
  std::map<double, TiedEntries> by_point;
  for (const TiedEntry& tied : entries) {
    if (std::isfinite(tied.point + tied.actual + tied.expected + tied.allowed)) by_point[tied.point].push_back(tied);
  }
  for (const auto& [point, members] : by_point) {
    double gap = 0;
    double allowed = 0;
    double whole = 0;
    for (const TiedEntry& tied : members) {
      gap += tied.actual - tied.expected;
      allowed += tied.allowed;
      whole += std::fabs(tied.expected);
    }
    if (std::fabs(gap) > allowed) keep(ties_, {std::fabs(gap) / allowed, members});
    const TiedEntry largest = std::ranges::max(members, {}, [](const TiedEntry& one) { return std::fabs(one.actual); });
    if (std::fabs(largest.actual) > whole + allowed) keep(entries_, {std::fabs(largest.actual), {largest}});
  }
}

}  // namespace opvet

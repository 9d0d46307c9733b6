#include "run/options/shard.hpp"

#include <algorithm>
#include <numeric>

namespace opvet {

std::vector<bool> in_shard(const std::vector<std::string>& ids, const Shard& shard) {
  // Dealt out in sorted order, so that the cases of one sweep, which cost about the same, are spread.
  std::vector<std::size_t> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t place) -> const std::string& { return ids[place]; });
  std::vector<bool> chosen(ids.size());
  for (std::size_t rank = shard.index - 1; rank < order.size(); rank += shard.count) chosen[order[rank]] = true;
  return chosen;
}

}  // namespace opvet

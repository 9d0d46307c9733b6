#pragma once

#include "explore/subjects/explored_case.hpp"

namespace opvet::explorer {

enum class SizePlan : std::uint8_t {
  few,        // few enough entries for second derivatives
  small,      // 2 to 7
  empty,      // one axis of length 0
  ones,       // most axes of length 1
  equal,      // where axes that are mixed up still fit
  distinct,   // where they do not
  aligned,    // all multiples of 8, for fast paths
  medium,     // two axes of some dozens
  hundreds,   // one axis of a few blocks and a remainder
  tile,       // one axis around a power of two
  tiles,      // two or three such axes
  thousands,  // one axis of some thousands
  very_long,  // one axis past 65,536
};

inline constexpr std::size_t kSizePlanCount = static_cast<std::size_t>(SizePlan::very_long) + 1;

struct SizeRequest {
  SizePlan plan = SizePlan::small;
  Index turn = 0;              // counts the plan's uses, which take the powers of two in rotation
  std::vector<Index> lengths;  // of the long axes, in place of the plan's own. A budget shortens the first one last
  double room = 1;             // times the plan's budget
};

struct SizedCase {
  ExploredCase explored;
  bool as_planned;       // false where the op or the budget did not allow it
  bool lost_short_axes;  // the budget took its short axes down to 1
  Index longest;         // of the axes that the plan makes long
  double cost;           // as a share of the plan's budget
};

// New sizes for the axes of `base`, by the plan and within its budget. `remake` makes the case that has them.
// Nothing where those sizes are not valid.
std::optional<SizedCase> apply_size_plan(const SizeRequest& request, const ExploredCase& base,
                                         const std::function<std::optional<ExploredCase>(const Settings&)>& remake,
                                         Random random);

template <class Item>
void shuffle_portably(std::vector<Item>& items, Random& random) {
  for (Index i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[random.integer(0, i)]);
}

}  // namespace opvet::explorer

#include "graph/draw.hpp"

namespace opvet {

Shape Draw::shape(const std::string& name, Index least_rank, Index most_rank, Index least_size) {
  const Index usual_rank = pick(name + ".rank", least_rank, most_rank);
  const Index extra_axes = rare(name + ".extra_axes", 2);
  // Axes are named from the end, so that a lower rank keeps the last ones.
  Shape drawn(extra_axes > 0 ? most_rank + extra_axes : usual_rank);
  for (std::size_t back = 1; back <= drawn.size(); ++back) {
    drawn[drawn.size() - back] = size(name + ".-" + std::to_string(back), least_size);
  }
  return drawn;
}

Shape Draw::broadcastable(const std::string& name, Shape full) {
  if (full.empty() || !chance(name + ".broadcast")) return full;
  if (chance(name + ".shorter")) full.erase(full.begin(), full.begin() + pick(name + ".dropped", 1, std::ssize(full)));
  for (std::size_t back = 1; back <= full.size(); ++back) {
    if (chance(name + ".stretched.-" + std::to_string(back))) full[full.size() - back] = 1;
  }
  return full;
}

std::vector<Shape> Draw::broadcastables(const std::vector<std::string>& names, const Shape& full) {
  const Index manner = pick("broadcast", 0, 5);
  if (manner < 2) return {names.size(), full};
  const bool take_turns = full.size() > 1 && manner == 5;
  const std::size_t first = take_turns ? pick("crossed.first", 0, std::ssize(names) - 1) : 0;
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < names.size(); ++i) {
    Shape& shape = shapes.emplace_back(take_turns ? full : broadcastable(names[i], full));
    for (std::size_t back = 1; take_turns && back <= full.size(); ++back) {
      if ((first + back) % names.size() != i) shape[full.size() - back] = 1;
    }
  }
  return shapes;
}

Index Draw::axis(const std::string& name, Index rank) {
  const Index back = pick(name, 0, rank - 1);
  return chance(name + ".from_start") ? rank - 1 - back : -1 - back;
}

}  // namespace opvet

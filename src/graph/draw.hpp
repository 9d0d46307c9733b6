#pragma once

#include <string>

#include "graph/attrs.hpp"

namespace opvet {

// The families of cases that an op's recipe takes part in.
inline const std::string kLargeWindows = "large windows";

// How an op makes up the shapes and attributes of a case. Each choice has a name, by which `explore` replays and
// shrinks it, and its least value is the simplest. Flags, choices and dtypes among the attributes are already drawn,
// and an optional input may be dropped afterwards.
class Draw {
 public:
  virtual ~Draw() = default;

  // The length of an axis: mostly small, sometimes long.
  virtual Index size(const std::string& name, Index least) = 0;
  // One of low..high.
  virtual Index pick(const std::string& name, Index low, Index high) = 0;
  // 0 in most cases, and in the others one of 1..count: for what is unusual, costly, or one of many named settings.
  virtual Index rare(const std::string& name, Index count) = 0;
  // 0 but in the family of cases that has this name, where it is one of 1..count.
  virtual Index of_family(const std::string& /*name*/, Index /*count*/) { return 0; }
  virtual void input(const std::string& name, Shape shape) = 0;
  virtual Attrs& attrs() = 0;

  bool chance(const std::string& name) { return pick(name, 0, 1) == 1; }
  // Rarely, it has one or two axes more than `most_rank`.
  Shape shape(const std::string& name, Index least_rank, Index most_rank, Index least_size = 0);
  // A shape that broadcasts to `full`: perhaps with fewer leading axes, and with some of length 1.
  Shape broadcastable(const std::string& name, Shape full);
  // One such shape for each name. At times all are full, or they take turns at the axes, as in an outer product.
  std::vector<Shape> broadcastables(const std::vector<std::string>& names, const Shape& full);
  // An axis of a tensor of this rank, counted from either end.
  Index axis(const std::string& name, Index rank);
};

}  // namespace opvet
